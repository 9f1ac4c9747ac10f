"""Whether receipts add up to whole runs of one build, with no shard and no earlier attempt left out."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence

from sandproof.gate.summary import RunSummary
from sandproof.receipt.model import Receipt
from sandproof.text import LISTED, listing

# Files that a launcher's command may name, and that differ between any two hosts.
_OF_THE_HOST = re.compile(
    r"/(proc|sys|dev|run)/.*|/etc/(resolv\.conf|hosts|hostname|machine-id|passwd|group|ld\.so\.cache)"
)


def identity(receipt: Receipt) -> dict[str, object]:
    """What receipts must share if they are to be merged. Paths may differ from one CI job to the next."""
    launcher = sorted(digest for path, digest in receipt.sandbox.programs.items() if not _OF_THE_HOST.fullmatch(path))
    return {
        "sandbox": receipt.sandbox.name,
        "adapter": receipt.sandbox.adapter_sha256,
        "build": tuple(sorted(receipt.sandbox.subject.values()) or launcher),
        "launcher": tuple(launcher if receipt.sandbox.subject else ()),
        "suite": receipt.suite.sha256,
        **{fact: receipt.host.get(fact) for fact in ("os", "wine", "machine", "privilege")},
    }


def kind_of_host(receipt: Receipt) -> dict[str, object]:
    """A run that names its cell says which hosts count as alike. Of any other, only the same kernel does."""
    return {} if receipt.options.cell else {fact: receipt.host.get(fact) for fact in ("kernel", "cgroups")}


def differences(facts: Sequence[dict[str, object]]) -> list[str]:
    return [name for name in facts[0] if len({each.get(name) for each in facts}) > 1]


def missing_shards(receipts: Sequence[Receipt]) -> Iterator[str]:
    """Each sharded run must be here in full, even beside a whole one: the shard that is missing may have failed."""
    present: dict[tuple[object, ...], set[int]] = {}
    totals: dict[tuple[object, ...], tuple[int, Receipt]] = {}
    for receipt in receipts:
        if shard := receipt.options.shard:
            key = (shard[1], receipt.seed, *_release(receipt).values(), *kind_of_host(receipt).values())
            present.setdefault(key, set()).add(shard[0])
            totals[key] = shard[1], receipt
    telling = differences([_release(receipt) for receipt in receipts])
    for key, indexes in present.items():
        total, receipt = totals[key]
        absent = (f"{index}/{total}" for index in range(1, total + 1) if index not in indexes)
        if first := list(itertools.islice(absent, LISTED)):
            run = f"seed {receipt.seed}" + "".join(f", {name} {_release(receipt)[name]}" for name in telling)
            yield f"Shard {listing(first, total - len(indexes))} is missing from the run with {run}."


def _release(receipt: Receipt) -> dict[str, object]:
    """The digests may be of a launcher alone, and the same for two releases of what it launches."""
    return {"version": receipt.sandbox.version, "commit": receipt.ci.get("commit")}


def missing_attempts(runs: Sequence[RunSummary], seen: Collection[tuple[str | None, str | None]]) -> Iterator[str]:
    """A CI system may throw away what a job left when it runs the job again, and that attempt may have failed.

    Only the first attempt runs every job, so a later one may instead have been `seen`, by CI run, in another job.
    """
    jobs: dict[tuple[str | None, object], dict[int, RunSummary]] = {}
    for run in runs:
        ci = run.receipt.ci
        if re.fullmatch(r"[0-9]{1,6}", attempt := ci.get("attempt", "")):
            jobs.setdefault((ci.get("run"), run.receipt.options.shard), {})[int(attempt)] = run
    for (ci_run, _), attempts in jobs.items():
        skipped = (str(number) for number in range(1, max(attempts)) if number not in attempts)
        if absent := [number for number in skipped if number == "1" or (ci_run, number) not in seen]:
            yield (
                f"{attempts[max(attempts)].path} is from attempt {max(attempts)} of its CI job, and attempt"
                f" {listing(absent)} has no receipt here. Start a new CI run, or set `allow_missing_attempts`."
            )
