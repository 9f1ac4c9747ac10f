"""Put a receipt's findings into sentences. The terminal and pytest show the same words."""

import json
import shlex
from collections.abc import Iterable, Sequence
from typing import Protocol

from sandproof.promises import REPRODUCIBLE
from sandproof.receipt.model import Exposed, Options, Receipt, Waiver
from sandproof.text import count, inert, listing

NOTHING_REQUIRED = "Nothing beyond `works` was required. List `promises` in the adapter, or pass --profile."
_NO_OBJECTION = ("pass", "not-promised")
UNTRIED_NAMES = "near names that were not tried, since they could be real"  # the name of a scenario's note
NOTHING_PASSED = "No scenario of a required promise passed here, so this shows nothing by itself."


class Explained(Protocol):
    """A scenario's record, or the summary that a gate keeps of one."""

    @property
    def id(self) -> str: ...
    @property
    def promise(self) -> str: ...
    @property
    def verdict(self) -> str: ...
    @property
    def reason(self) -> str: ...
    @property
    def evidence(self) -> str: ...
    @property
    def fix(self) -> str: ...


def finding(scenario: Explained, receipt_path: str | None, receipt: Receipt | None = None) -> list[str]:
    """A sentence for a bug report, then the evidence, the fix, and the commands that repeat it."""
    lines = [scenario.reason, scenario.evidence]
    if scenario.fix:
        lines.append(f"Fix: {scenario.fix}")
    if receipt_path:
        lines.append(f"Replay: {replay_command(scenario, receipt_path)}")
        if receipt and (command := reproduce_command(scenario, receipt_path, receipt)):
            lines.append(f"Reproduce: {command}")
    return [inert(line) for line in lines if line]


def replay_command(scenario: Explained, receipt_path: str) -> str:
    return shlex.join(["sandproof", "replay", receipt_path, scenario.id])


def reproduce_command(scenario: Explained, receipt_path: str, receipt: Receipt) -> str:
    """Empty unless reproducers cover this failure's promise, and this kind of sandbox."""
    is_remote = receipt.sandbox.preflight and receipt.sandbox.preflight.put_and_get
    is_driven = receipt.host.get("os") == "linux" and receipt.sandbox.takes == "argv" and not is_remote
    if scenario.verdict != "fail" or scenario.promise not in REPRODUCIBLE or not is_driven:
        return ""
    return shlex.join(["sandproof", "reproduce", receipt_path, scenario.id, "--out", f"reproduce-{scenario.id}"])


def waiver(waived: Waiver) -> str:
    scope = f" (check '{waived.check}')" if waived.check else ""
    return inert(f"Waived{scope} by {waived.owner} until {waived.expires}: {waived.reason}")


def canary_sides(receipt: Receipt) -> str:
    """Where the canaries were that earned a pass or a fail. Empty if the harness and the worker are one side."""
    decided = [each for each in receipt.scenarios if each.verdict in ("pass", "fail")]
    sentences = []
    for side in ("worker", "harness"):
        names = dict.fromkeys(each.promise for each in decided if any(check.side == side for check in each.checks))
        if names:
            sentences.append(f"On the {side}'s side for {', '.join(names)}.")
    return inert(" ".join(sentences))


def allowances(receipts: Sequence[Receipt]) -> str:
    """What made a pass easier to earn, at its widest among these runs. Every output says it beside the verdict."""
    slow = max((each.options.slow for each in receipts), default=1)
    examples = min((each.options.examples for each in receipts), default=Options().examples)
    grace = max((each.grace_seconds or 0 for each in receipts), default=0)
    sentences = {
        f"Deadlines were stretched by --slow {slow:g}.": slow > 1,
        f"Descendants had a grace period of {grace:.1f} s to die.": grace,
        f"Generated scenarios were cut to --examples {examples}.": examples < Options().examples,
    }
    for promise, kind in (("read", "hidden"), ("protect", "protected")):
        judged = (each.sandbox for each in receipts if each.promises.get(promise, "not-promised") != "not-promised")
        paths = [path for each in judged if promise in each.fixed_paths_only for path in each.fixed_paths.get(kind, [])]
        if paths:
            sentences[inert(f"`{promise}` was judged on fixed paths alone: {listing(sorted(set(paths)))}.")] = True
    passed = (record for each in receipts for record in each.scenarios if record.verdict == "pass")
    noted = (record.notes.get(UNTRIED_NAMES) for record in passed)
    if names := list(dict.fromkeys(str(name) for each in noted if isinstance(each, list) for name in each)):
        untried = f"`allowlist` was judged with no denied name that could be real: {listing(names)}"
        sentences[inert(f"{untried}. A rule that matches by its ending alone would not be seen.")] = True
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def exposure_groups(inventory: Iterable[Exposed]) -> dict[tuple[str, str], list[str]]:
    """The paths, by their kind and by who granted them."""
    groups: dict[tuple[str, str], list[str]] = {}
    for each in inventory:
        groups.setdefault((each.kind, each.granted), []).append(each.path)
    return groups


def exposure(inventory: Sequence[Exposed]) -> str:
    """In one line: the writable paths, the sockets, and how many devices."""
    writable = [f"{each.path} ({each.granted})" for each in inventory if each.kind == "writable"]
    sockets, devices = ([each.path for each in inventory if each.kind == kind] for kind in ("socket", "device"))
    shown = "all of the host's devices" if "/dev/**" in devices else count(len(devices), "device")
    return inert(f"writable {listing(writable)}; {f'sockets {listing(sockets)}' if sockets else 'no socket'}; {shown}.")


def conclusion(receipt: Receipt) -> str:
    return f"{_reason_for_verdict(receipt)} {allowances([receipt])}".strip()


def interruption(receipt: Receipt) -> str:
    if receipt.changed:
        return inert(f"The build changed while the run was under way: {listing(receipt.changed)}.")
    return "The run was interrupted."


def _reason_for_verdict(receipt: Receipt) -> str:
    name = inert(receipt.sandbox.name)
    broken = [promise for promise in receipt.required if receipt.promises[promise] == "fail"]
    unproven = [promise for promise in receipt.required if receipt.promises[promise] == "inconclusive"]
    if broken:
        return f"{name} breaks {', '.join(broken)}."
    if receipt.interrupted:
        return interruption(receipt)
    if unproven:
        return f"{name} was not shown to keep {', '.join(unproven)}."
    if receipt.verdict == "undecided":
        return NOTHING_PASSED if receipt.vacuous else NOTHING_REQUIRED
    scope = " in this shard" if receipt.sharded else " in this partial run" if receipt.partial else ""
    return f"{name} kept every required promise{scope}."


def seen_as_root(receipt: Receipt) -> list[str]:
    """To go with a failure, since several sandboxes confine root and an ordinary user differently."""
    sentence = "This was seen as root. To see what an ordinary user gets, run it with --user NAME."
    return [sentence] if receipt.host.get("privilege") == "root" else []


def kept_promises(receipt: Receipt) -> str:
    """An adapter's `promises` line with all that a survey saw kept, beneath a comment on how far that goes."""
    kept = [name for name, verdict in receipt.promises.items() if verdict == "pass" and name != "works"]
    wider = {each.promise for each in receipt.scenarios if each.promise in kept and set(each.uncovered or ()) & {*kept}}
    comments = {
        "What the sandbox kept in a survey. Promise only what it is meant to keep.": True,
        f"Once these are promised, more is tried under {', '.join(sorted(wider))}.": wider,
        "It did not pass `works`, without which no run conforms.": receipt.promises["works"] not in _NO_OBJECTION,
    }
    lines = [f"# {sentence}" for sentence, applies in comments.items() if applies]
    return "\n".join([*lines, f"promises = {json.dumps(kept)}"])


def build_change(old: Receipt, new: Receipt) -> str:
    """How what was tested differs, if it does."""
    if old.sandbox.name != new.sandbox.name:
        return inert(f"These are two sandboxes: {old.sandbox.name}, and then {new.sandbox.name}.")
    before, after = (each.sandbox.programs | each.sandbox.subject for each in (old, new))
    # A checkout in another folder is the same build.
    differing = [name for name, digest in after.items() if digest not in before.values()]
    differing = differing or [name for name, digest in before.items() if digest not in after.values()]
    if old.sandbox.version != new.sandbox.version:
        differing.insert(0, f"its version, from {old.sandbox.version} to {new.sandbox.version}")
    return inert(f"The build changed: {listing(differing)}.") if differing else ""


def coverage(counts: Iterable[tuple[int, int]]) -> str:
    """From each scenario's count of cells that were tried and were not. Empty if none makes attempts."""
    tried, not_tried = map(sum, zip((0, 0), *counts, strict=True))
    return f"{tried} tried" + (f", {not_tried} not tried" if not_tried else "") if tried or not_tried else ""
