"""The checks and launches behind a finding. They are read from the receipts again, and only for what a page shows."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sandproof.errors import UsageError
from sandproof.inputs import read_limited
from sandproof.receipt import store, verdicts
from sandproof.receipt.model import CheckRecord, ScenarioRecord, TaskRecord
from sandproof.report.view import Entry

# These keep a page small enough for a browser, however many cells there are.
_MOST_FINDINGS, _MOST_ENTRIES = 400, 1500
_SHOWN_TASKS = 3


class CheckRow(NamedTuple):
    check: CheckRecord
    held: bool
    control: CheckRecord | None
    control_held: bool


def chosen(entries: Sequence[Entry]) -> list[Entry]:
    """Passes are left out of a large matrix. Each scenario gets one finding shown before any gets a second."""
    findings: list[tuple[bool, int, int, str]] = []
    seen = Counter[tuple[str, str]]()
    for entry in entries:
        if entry.group not in ("pass", "not-applicable"):
            seen[entry.group, entry.record.id] += 1
            findings.append(
                (entry.group == "surveyed", seen[entry.group, entry.record.id], len(findings), entry.anchor)
            )
    shown = {finding[-1] for finding in sorted(findings)[:_MOST_FINDINGS]}
    with_passes = len(entries) <= _MOST_ENTRIES
    return [
        each for each in entries if each.anchor in shown or (with_passes and each.group in ("pass", "not-applicable"))
    ]


def records(entries: Sequence[Entry]) -> dict[str, ScenarioRecord]:
    """By anchor."""
    found: dict[str, ScenarioRecord] = {}
    for path, sha256 in {each.finding.run.path: each.finding.run.sha256 for each in entries}.items():
        content = read_limited(path, store.MAX_RECEIPT_BYTES)
        if hashlib.sha256(content).hexdigest() != sha256:
            raise UsageError(f"{path} changed while the report was being written")
        own = {(record.id, record.verdict): record for record in store.parse(path, content).scenarios}
        found |= {
            each.anchor: own[each.record.id, each.record.verdict] for each in entries if each.finding.run.path == path
        }
    return found


def not_tried(
    entries: Sequence[Entry], by_anchor: dict[str, ScenarioRecord]
) -> dict[tuple[str, str, str], Counter[tuple[str, str]]]:
    """By promise, cell and reason: how many attempts each scenario, known by its anchor and id, did not try."""
    found: dict[tuple[str, str, str], Counter[tuple[str, str]]] = {}
    for entry in entries:
        for cells in by_anchor[entry.anchor].coverage:
            if cells.not_tried:
                counts = found.setdefault((entry.record.promise, entry.cell.name, cells.not_tried), Counter())
                counts[entry.anchor, entry.record.id] += cells.count
    return dict(sorted(found.items()))


def tasks(record: ScenarioRecord) -> list[TaskRecord]:
    """The last few launches, where a generated scenario has its smallest input, and the last control."""
    own = [task for task in record.tasks if not task.control]
    return own[-_SHOWN_TASKS:] + [task for task in record.tasks if task.control][-1:]


def check_rows(record: ScenarioRecord) -> list[CheckRow]:
    """Misses first, then the checks that could have failed it. Premises that held say little."""
    controls = {check.name: check for check in sorted(record.control, key=lambda check: not _holds(check))}
    rows = []
    for check in record.checks:
        held, control = _holds(check), controls.get(check.name)
        if check.otherwise == "fail" or not held:
            rows.append(CheckRow(check, held, control, control is not None and _holds(control)))
    return sorted(rows, key=lambda row: row.held)


def _holds(check: CheckRecord) -> bool:
    try:
        return verdicts.holds(check)
    except TypeError:  # an edited receipt, which the report says does not verify
        return False
