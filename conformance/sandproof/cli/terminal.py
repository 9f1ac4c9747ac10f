"""What a person sees: colour and a progress bar on a terminal, plain lines in a pipe."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from sandproof.receipt import causes, wording
from sandproof.receipt.model import Receipt, ScenarioRecord
from sandproof.text import count, inert

if TYPE_CHECKING:
    from sandproof.gate.decision import Decision
    from sandproof.gate.summary import RunSummary
    from sandproof.receipt.verification import Run

_MAX_MISMATCHES = 50
_STYLES = {
    **dict.fromkeys(["pass", "conforms", "ok", "caught", "verified", "fixed", "added"], "green"),
    **dict.fromkeys(["fail", "violates", "error"], "bold red"),
    **dict.fromkeys(["inconclusive", "undecided", "lacks", "untested"], "yellow"),
    **dict.fromkeys(["waived", "accepted with waivers", "not run", "changed"], "yellow"),
    **dict.fromkeys(["not-applicable", "not-promised"], "dim"),
}


def _console() -> Console:
    # Markup is off, so that no text from a task can be taken for a style.
    return Console(file=sys.stdout, markup=False, emoji=False, highlight=False, soft_wrap=True)


def status(word: str) -> Text:
    return Text(word, style=_STYLES.get(word.lower(), "bold red"))


def say(*parts: str | Text) -> None:
    _console().print(Text.assemble(*parts))


def table(rows: Sequence[Sequence[str | Text]]) -> None:
    """Aligned columns that are never cut or wrapped, so that a log keeps every word."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        line = Text.assemble(
            *(part for cell, width in zip(row, widths, strict=True) for part in (cell, " " * (width - len(cell) + 2)))
        )
        line.rstrip()
        lines.append(line)
    say(Text("\n").join(lines))


@contextlib.contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[object], None]]:
    console = _console()
    columns = [TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()]
    options = {"transient": True, "redirect_stdout": False, "redirect_stderr": False}
    with Progress(*columns, console=console, disable=not console.is_terminal, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task(inert(title), total=total)
        yield lambda _: bar.advance(task)


def _tally(verdicts: Iterable[str]) -> str:
    return ", ".join(f"{number} {name}" for name, number in Counter(verdicts).most_common()) or "none"


def show_receipt(receipt: Receipt, path: str | None) -> None:
    show_findings([each for each in receipt.scenarios if each.promise in receipt.required], path, receipt)
    headings = ("Promise", "Verdict", "Scenarios", "Attempts")
    rows: list[list[str | Text]] = [[Text(heading, style="bold") for heading in headings]]
    for promise, verdict in receipt.promises.items():
        if verdict != "not-promised":
            own = [each for each in receipt.scenarios if each.promise == promise and each.verdict != "not-promised"]
            counts = _tally(each.verdict for each in own) + ("" if promise in receipt.required else " (surveyed)")
            cells = wording.coverage((each.cells_tried, each.cells_not_tried) for each in own)
            rows.append([promise, status(verdict), counts, cells])
    table(rows)
    say()
    if left_out := [name for name in receipt.sandbox.promises if receipt.promises.get(name) == "not-promised"]:
        say(inert(f"Promised, and not run: {', '.join(left_out)}."))
    if sides := wording.canary_sides(receipt):
        say(f"Canaries: {sides}")
    if receipt.exposure:
        say(f"Exposure: {wording.exposure(receipt.exposure)}")
    if any(each.verdict == "fail" and each.promise not in receipt.required for each in receipt.scenarios):
        say("Surveyed promises decide nothing. To see the failures of one, run with --promise NAME and no --survey.")
    if receipt.verdict == "violates":
        for line in wording.seen_as_root(receipt):
            say(line)
    say(status(receipt.verdict.upper()), f": {wording.conclusion(receipt)}")
    tallied = sum(each.verdict != "not-promised" for each in receipt.scenarios)
    where = inert(path or "none")
    say(f"{count(tallied, 'scenario')} in {receipt.seconds:.1f} s, seed {receipt.seed}. Receipt: {where}")
    if receipt.options.survey and not (receipt.interrupted or receipt.sharded or receipt.options.scenarios):
        say()
        say(wording.kept_promises(receipt))


def show_findings(
    scenarios: Sequence[ScenarioRecord], receipt_path: str | None, receipt: Receipt | None = None
) -> None:
    """One finding for each cause. The worst come last, where the eye lands."""
    for verdict in ("not-applicable", "inconclusive", "error"):
        by_reason: dict[str, list[ScenarioRecord]] = {}
        for each in scenarios:
            if each.verdict == verdict and (verdict != "not-applicable" or each.cause in ("host", "adapter")):
                by_reason.setdefault(each.reason, []).append(each)
        for first, *others in by_reason.values():
            lines = wording.finding(first, receipt_path if verdict != "not-applicable" else None)
            _show_finding(verdict, first.id + (f" and {len(others)} more" if others else ""), lines)
    for first, *others in causes.grouped((each for each in scenarios if each.verdict == "fail"), lambda each: each):
        _show_finding("fail", first.id, [*wording.finding(first, receipt_path, receipt), *causes.also_in(others)])


def _show_finding(verdict: str, subject: str, lines: Iterable[str]) -> None:
    say(status(verdict.upper()), " ", inert(subject))
    for line in lines:
        say("  ", line)
    say()


def show_unverified(runs: Sequence[Run | RunSummary]) -> bool:
    """Say exactly what does not match, and return whether anything does not."""
    for run in runs:
        if run.problems:
            say(status("NOT VERIFIED"), " ", inert(str(run.path)))
            for problem in run.problems[:_MAX_MISMATCHES]:
                say("  ", inert(problem))
            if len(run.problems) > _MAX_MISMATCHES:
                say(f"  And {len(run.problems) - _MAX_MISMATCHES} more.")
    return any(run.problems for run in runs)


def show_cells(decision: Decision) -> None:
    rows: list[list[str | Text]] = [[Text(each, style="bold") for each in ("Cell", "Outcome", "Receipts", "Scenarios")]]
    for cell in decision.cells:
        required = [each for each in cell.findings.values() if each.required]
        for first, *others in causes.grouped((each for each in required if each.blocks), lambda each: each.record):
            lines = [*wording.finding(first.record, first.run.replayable, first.run.receipt), *first.objections]
            lines += causes.also_in([each.record for each in others])
            lines += wording.seen_as_root(first.run.receipt) if first.verdict == "fail" else []
            _show_finding(first.verdict, f"{first.record.id} on {cell.name}", lines)
        counts = _tally("waived" if each.waivers else each.record.verdict for each in required)
        rows.append([inert(cell.name), status(decision.outcome_of(cell)), str(len(cell.runs)), counts])
    table(rows)
    say()


def show_outcome(decision: Decision) -> None:
    for cell in decision.cells:
        if inventory := cell.exposure:
            say(f"Exposure of {inert(cell.name)}: {wording.exposure(inventory)}")
    for cell, finding in decision.waived:
        say(status("WAIVED"), " ", inert(f"{finding.record.id} on {cell.name} is {finding.record.verdict}"))
        for line in (inert(finding.record.reason), *map(wording.waiver, finding.waivers)):
            say("  ", line)
    if len(decision.problems) > 1:
        for problem in decision.problems:
            say("- ", inert(str(problem)))
    say(status(decision.outcome.upper()), ": ", inert(decision.conclusion))
