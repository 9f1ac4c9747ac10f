"""What the reports say, apart from how each one writes it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from sandproof.gate.cells import Cell, Finding
from sandproof.gate.decision import Decision
from sandproof.gate.summary import ScenarioSummary
from sandproof.receipt import causes, wording

# The order in which a reviewer wants to meet them.
GROUPS = {
    "fail": "Failed",
    "inconclusive": "Undecided",
    "waived": "Waived",
    "surveyed": "Not required",
    "pass": "Passed",
    "not-applicable": "Not applicable",
}


@dataclass(frozen=True, slots=True)
class Entry:
    """One scenario in one cell."""

    column: int
    anchor: str
    cell: Cell
    finding: Finding
    repeats: str = ""  # the id of a smaller failure that shows what got through here
    repeated_in: tuple[ScenarioSummary, ...] = ()

    @property
    def record(self) -> ScenarioSummary:
        return self.finding.record

    @property
    def group(self) -> str:
        finding = self.finding
        if finding.verdict in ("pass", "not-applicable"):
            return finding.verdict
        if finding.blocks:
            return "fail" if finding.verdict == "fail" else "inconclusive"
        return "waived" if finding.required else "surveyed"

    @property
    def notes(self) -> list[str]:
        """All that bears on how much its verdict counts."""
        finding, receipt = self.finding, self.finding.run.receipt
        notes = list(map(wording.waiver, finding.waivers))
        if finding.blocks:
            own = (each for each in receipt.waivers if fnmatchcase(self.record.id, each.scenario))
            notes += [f"The run's own waiver, which no gate counts: {wording.waiver(each)}" for each in own]
        notes += [*finding.objections, *causes.also_in(self.repeated_in)]
        if self.record.verdict == "fail":
            notes += wording.seen_as_root(receipt)
        if not finding.required:
            notes.append("Its promise was surveyed and is not required, so it decides nothing.")
        if len({each.verdict for each in finding.records}) > 1:
            notes.append(f"Its runs gave {', '.join(each.verdict for each in finding.records)}. The worst counts.")
        return notes

    @property
    def lines(self) -> list[str]:
        return [*wording.finding(self.record, self.finding.run.replayable, self.finding.run.receipt), *self.notes]

    @property
    def replay(self) -> str:
        path = self.finding.run.replayable
        return wording.replay_command(self.record, path) if path else ""

    @property
    def reproduce(self) -> str:
        path = self.finding.run.replayable
        return wording.reproduce_command(self.record, path, self.finding.run.receipt) if path else ""


def entries(decision: Decision) -> list[Entry]:
    found = [
        Entry(column, f"s{column}-{number}", cell, finding)
        for column, cell in enumerate(decision.cells)
        for number, finding in enumerate(cell.findings.values())
    ]
    failed: dict[int, list[Entry]] = {}
    for entry in found:
        if entry.group == "fail":
            failed.setdefault(entry.column, []).append(entry)
    order = list(GROUPS)
    others = sorted((each for each in found if each.group != "fail"), key=lambda entry: order.index(entry.group))
    return [*(entry for of_cell in failed.values() for entry in _by_cause(of_cell)), *others]


def _by_cause(failures: list[Entry]) -> Iterator[Entry]:
    for first, *others in causes.grouped(failures, lambda entry: entry.record):
        yield replace(first, repeated_in=tuple(each.record for each in others))
        yield from (replace(each, repeats=first.record.id) for each in others)


def untested(found: list[Entry]) -> dict[tuple[str, str, str], list[str]]:
    """What a host or an adapter kept from being tested: ids by cell, cause and reason."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for entry in found:
        if entry.record.cause in ("host", "adapter"):
            groups.setdefault((entry.cell.name, entry.record.cause, entry.record.reason), []).append(entry.record.id)
    return groups


def platform(cell: Cell) -> str:
    return "; ".join(dict.fromkeys(_host(run.receipt.host) for run in cell.runs)) or "no receipt"


def _host(facts: dict[str, str]) -> str:
    wine = f"Wine {facts['wine']}" if "wine" in facts else None
    return ", ".join(filter(None, (facts.get("os"), wine, facts.get("machine"), facts.get("privilege"))))


def signatures(decision: Decision) -> str:
    if not decision.policy.keys:
        return "No signature was checked."
    return f"{sum(bool(run.signer) for run in decision.runs)} of {len(decision.runs)} signed with a trusted key."
