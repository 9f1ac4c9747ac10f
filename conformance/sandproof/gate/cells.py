"""A cell: one sandbox on one kind of host, with its shards and repeated runs merged."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from sandproof.gate.policy import Demands
from sandproof.promises import promise_of
from sandproof.receipt import verdicts
from sandproof.receipt.model import Receipt, ScenarioRecord, Verdict, Waiver
from sandproof.receipt.verification import Run
from sandproof.text import LISTED, listing

WORST_FIRST: list[Verdict] = ["fail", "error", "inconclusive", "pass", "not-applicable", "not-promised"]


@dataclass
class Finding:
    """One scenario in one cell. `record` is the worst of `records`, since nothing is retried into a pass."""

    record: ScenarioRecord
    run: Run
    required: bool
    refused_causes: Collection[str]
    records: list[ScenarioRecord] = field(default_factory=list)
    waivers: list[Waiver] = field(default_factory=list)  # set only if, together, they cover all that is wrong

    def counted(self, record: ScenarioRecord) -> Verdict:
        """A policy that refuses what went untested makes it a matter still open."""
        is_refused = self.required and record.verdict == "not-applicable" and record.cause in self.refused_causes
        return "inconclusive" if is_refused else record.verdict

    @property
    def verdict(self) -> Verdict:
        return self.counted(self.record)

    @property
    def blocks(self) -> bool:
        return self.required and not self.waivers and self.verdict in ("fail", "error", "inconclusive")


class Cell:
    def __init__(self, name: str, runs: Sequence[Run], demands: Sequence[Demands] = ()) -> None:
        self.name, self.runs, self.demands = name, runs, demands
        receipts = [run.receipt for run in runs]
        required = {promise for receipt in receipts for promise in receipt.required}
        kinds = {(receipt.sandbox.takes, receipt.sandbox.workspace == "copied") for receipt in receipts}
        for takes, copied in kinds or {("argv", False)}:
            required.update(promise for each in demands for promise in each.required(takes, copied=copied))
        self._known = dict.fromkeys([*(name for receipt in receipts for name in receipt.promises), *sorted(required)])
        self.required = [promise for promise in self._known if promise in required]
        self.suite = dict.fromkeys(each for receipt in receipts for each in receipt.suite.scenarios)
        self.findings = self._merged(required)

    def _merged(self, required: set[str]) -> dict[str, Finding]:
        refused = {cause for each in self.demands for cause in each.refuse_untested}
        found: dict[str, Finding] = {}
        for run in self.runs:
            for record in run.receipt.scenarios:
                if record.verdict == "not-promised":
                    continue
                finding = found.setdefault(record.id, Finding(record, run, record.promise in required, refused))
                finding.records.append(record)
                if WORST_FIRST.index(finding.counted(record)) < WORST_FIRST.index(finding.verdict):
                    finding.record, finding.run = record, run
        return {each: found[each] for each in (*self.suite, *found) if each in found}

    def promises(self, *, after_waivers: bool = False, sharded: bool = False) -> dict[str, Verdict]:
        """A required promise is not kept while one of its scenarios is still to be run."""
        seen: list[tuple[str, Verdict]] = [
            (each.record.promise, "pass" if after_waivers and each.waivers else each.verdict)
            for each in self.findings.values()
        ]
        if not (sharded or any(run.receipt.partial for run in self.runs)):
            seen += [(promise_of(each), "inconclusive") for each in self.not_run()]
        return verdicts.of_promises(seen, self.required, self._known, sharded=sharded)

    def not_run(self) -> list[str]:
        required = set(self.required)
        return [each for each in self.suite if each not in self.findings and promise_of(each) in required]

    def gaps(self) -> Iterator[str]:
        """Why its receipts do not add up to one whole run of one build."""
        if not self.runs:
            yield "There is no receipt for this cell."
            return
        receipts = [run.receipt for run in self.runs]
        if mixed := differences([identity(receipt) for receipt in receipts]):
            yield f"Its receipts are not of one sandbox and suite: they differ in {', '.join(mixed)}."
        partial = [run for run in self.runs if run.receipt.partial]
        for run in partial:
            how = "was interrupted" if run.receipt.interrupted else "was narrowed to some of the scenarios"
            yield f"{run.path} is partial: the run {how}."
        missing_shards = list(_missing_shards(receipts))
        yield from missing_shards
        if not (partial or missing_shards) and (not_run := self.not_run()):
            yield f"Required, but in no receipt: {listing(not_run)}."


def identity(receipt: Receipt) -> dict[str, object]:
    """What receipts must share if they are to be merged. Paths may differ from one CI job to the next."""
    return {
        "sandbox": receipt.sandbox.name,
        "adapter": receipt.sandbox.adapter_sha256,
        "build": tuple(sorted(receipt.build.values())),
        "suite": receipt.suite.sha256,
        **{fact: receipt.host.get(fact) for fact in ("os", "wine", "machine", "privilege")},
    }


def kind_of_host(receipt: Receipt) -> dict[str, object]:
    """A run that names its cell says which hosts count as alike. Of any other, only the same kernel does."""
    return {} if receipt.options.cell else {fact: receipt.host.get(fact) for fact in ("kernel", "cgroups")}


def differences(facts: Sequence[dict[str, object]]) -> list[str]:
    return [name for name in facts[0] if len({each.get(name) for each in facts}) > 1]


def _missing_shards(receipts: Sequence[Receipt]) -> Iterator[str]:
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
