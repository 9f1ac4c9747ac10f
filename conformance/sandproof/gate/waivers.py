"""Apply waivers to merged cells. A waiver that no longer describes the truth is itself a problem."""

import datetime
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from sandproof.gate.cells import Cell, Finding
from sandproof.gate.summary import ScenarioSummary
from sandproof.receipt.model import Waiver
from sandproof.text import listing


def apply(waivers: Sequence[Waiver], cells: Sequence[Cell], at: datetime.datetime) -> list[str]:
    """Mark the findings that are covered, and return a sentence for each waiver that is not valid."""
    # A decision that is dated before its evidence does not revive a waiver.
    now = max([at, *(run.receipt.started for cell in cells for run in cell.runs)])
    current = [waiver for waiver in waivers if _is_current(waiver, now)]
    for cell in cells:
        own = [waiver for waiver in current if is_for(waiver, cell)]
        for finding in cell.findings.values():
            named = [waiver for waiver in own if fnmatchcase(finding.record.id, waiver.scenario)]
            finding.waivers = _covering(named, finding) if named else ()
    return [
        f"The waiver for {waiver.scenario} by {waiver.owner} {objection}."
        for waiver in waivers
        for objection in (_objections(waiver, cells) if _is_current(waiver, now) else [f"expired on {waiver.expires}"])
    ]


def _is_current(waiver: Waiver, now: datetime.datetime) -> bool:
    return now <= datetime.datetime.combine(waiver.expires, datetime.time.max, datetime.UTC)


def is_for(waiver: Waiver, cell: Cell) -> bool:
    return waiver.cell == cell.name or fnmatchcase(cell.name, waiver.cell)


def _covering(waivers: Sequence[Waiver], finding: Finding) -> list[Waiver]:
    """The waivers that cover it, if nothing is left over in any of its runs."""
    used: dict[Waiver, None] = {}
    for record in finding.records:
        if finding.counted(record) in ("pass", "not-applicable"):
            continue
        fitting = [waiver for waiver in waivers if _describes(waiver, finding, record)]
        checks = {waiver.check for waiver in fitting}
        if not fitting or (None not in checks and not record.open_checks <= checks):
            return []
        used |= dict.fromkeys(fitting)
    return list(used)


def _describes(waiver: Waiver, finding: Finding, record: ScenarioSummary) -> bool:
    return waiver.verdict == finding.counted(record) and (not waiver.check or waiver.check in record.open_checks)


def _objections(waiver: Waiver, cells: Sequence[Cell]) -> Iterator[str]:
    own = [cell for cell in cells if is_for(waiver, cell)]
    named = [
        (cell, finding)
        for cell in own
        for scenario_id, finding in cell.findings.items()
        if fnmatchcase(scenario_id, waiver.scenario)
    ]
    passing = [f"{finding.record.id} on {cell.name}" for cell, finding in named if finding.verdict == "pass"]
    if passing and not waiver.intermittent:
        yield f"covers what now passes ({listing(passing)}); remove or narrow it, or mark it intermittent"
    elif any(_is_apt(waiver, finding) for _, finding in named) or any(_may_be_elsewhere(waiver, cell) for cell in own):
        return
    elif not own:
        yield f"matches nothing: no cell is named {waiver.cell}"
    elif not named:
        yield "matches nothing: no such scenario was run"
    else:
        found = named[0][1]
        checks = f", on the check {listing(sorted(map(repr, found.record.open_checks)))}" if waiver.check else ""
        yield f"matches nothing: it is for {waiver.verdict}, and {found.record.id} is {found.verdict}{checks}"


def _is_apt(waiver: Waiver, finding: Finding) -> bool:
    """It describes what happened, or what comes and goes and did not happen this time."""
    if any(_describes(waiver, finding, record) for record in finding.records):
        return True
    has_check = not waiver.check or waiver.check in finding.record.checks
    return waiver.intermittent and has_check and (finding.verdict == "pass" or bool(finding.waivers))


def _may_be_elsewhere(waiver: Waiver, cell: Cell) -> bool:
    """Its scenario may be in a shard that is not here, or in the part of a run that was left out."""
    unseen = (each for each in cell.suite if each not in cell.findings and fnmatchcase(each, waiver.scenario))
    return (not cell.runs or any(unseen)) and any(cell.gaps())
