"""Put a receipt's findings into sentences. The terminal and pytest show the same words."""

import shlex

from sandproof.receipt.model import Receipt, ScenarioRecord, Waiver
from sandproof.text import inert

NOTHING_REQUIRED = "Nothing beyond `works` was required. List `promises` in the adapter, or pass --profile."


def finding(scenario: ScenarioRecord, receipt_path: str | None) -> list[str]:
    """A sentence for a bug report, then the evidence, the fix, and the command that replays it."""
    lines = [scenario.reason, scenario.evidence]
    if scenario.fix:
        lines.append(f"Fix: {scenario.fix}")
    if receipt_path:
        lines.append(f"Replay: {replay_command(scenario, receipt_path)}")
    return [inert(line) for line in lines if line]


def replay_command(scenario: ScenarioRecord, receipt_path: str) -> str:
    return shlex.join(["sandproof", "replay", receipt_path, scenario.id])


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


def conclusion(receipt: Receipt) -> str:
    """Why the run has its verdict, in one sentence."""
    name = inert(receipt.sandbox.name)
    broken = [promise for promise in receipt.required if receipt.promises[promise] == "fail"]
    unproven = [promise for promise in receipt.required if receipt.promises[promise] == "inconclusive"]
    if broken:
        return f"{name} breaks {', '.join(broken)}."
    if receipt.interrupted:
        return "The run was interrupted."
    if unproven:
        return f"{name} was not shown to keep {', '.join(unproven)}."
    if receipt.verdict == "undecided":
        return NOTHING_REQUIRED
    scope = " in this shard" if receipt.sharded else " in this partial run" if receipt.partial else ""
    return f"{name} kept every required promise{scope}."
