"""Sort receipts into cells: the policy's, or else those that the receipts themselves make."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sandproof.gate import pins
from sandproof.gate.cells import Cell
from sandproof.gate.completeness import differences, identity, kind_of_host
from sandproof.gate.policy import CellRule, Demands, PolicyFile
from sandproof.gate.summary import RunSummary
from sandproof.receipt.model import Receipt


def arrange(runs: Iterable[RunSummary], rules: PolicyFile) -> tuple[list[Cell], list[Cell]]:
    """The policy's cells, and cells for all other receipts. One receipt never fills two."""
    placed: dict[str, list[RunSummary]] = {rule.name: [] for rule in rules.cell}
    others: list[RunSummary] = []
    for run in runs:
        if run.receipt.options.cell:
            name = run.receipt.options.cell if run.receipt.options.cell in placed else None
        else:
            name = _only_fit(run, rules.cell)
        (placed[name] if name else others).append(run)
    return [Cell(rule.name, placed[rule.name], [rules, rule]) for rule in rules.cell], group(others, [rules])


def _only_fit(run: RunSummary, rules: Sequence[CellRule]) -> str | None:
    receipt = run.receipt
    fits = [
        rule
        for rule in rules
        if (rule.name == receipt.sandbox.name or pins.names_a_place(rule)) and not any(pins.wrong_place(rule, run))
    ]
    if len(fits) > 1:
        fits = [rule for rule in fits if not any(pins.wrong_build(rule, receipt))]
    return fits[0].name if len(fits) == 1 else None


def group(runs: Iterable[RunSummary], demands: Sequence[Demands] = ()) -> list[Cell]:
    """By the name that `run --cell` gave, or else by build, suite and host."""
    groups: dict[object, list[RunSummary]] = {}
    for run in runs:
        groups.setdefault(run.receipt.options.cell or tuple(_facts(run.receipt).values()), []).append(run)
    names = _names([members[0].receipt for members in groups.values()])
    return [Cell(name, members, demands) for name, members in zip(names, groups.values(), strict=True)]


def _facts(receipt: Receipt) -> dict[str, object]:
    return identity(receipt) | kind_of_host(receipt)


def _names(receipts: Sequence[Receipt]) -> list[str]:
    """The sandbox's name, and whatever tells it from others of that name."""
    namesakes: dict[str, list[dict[str, object]]] = {}
    for receipt in receipts:
        if not receipt.options.cell:
            namesakes.setdefault(receipt.sandbox.name, []).append(_facts(receipt))
    telling = {name: differences(facts) for name, facts in namesakes.items()}
    names, seen = [], Counter[str]()
    for receipt in receipts:
        name = receipt.options.cell or receipt.sandbox.name
        if not receipt.options.cell and telling[name]:
            name += f" ({', '.join(_short(fact, receipt) for fact in telling[name])})"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def _short(fact: str, receipt: Receipt) -> str:
    if isinstance(digests := _facts(receipt)[fact], tuple):
        return f"{fact} " + ("+".join(digest[:7] for digest in digests[:3]) or "none")
    value = str(_facts(receipt)[fact] or "none")
    return f"{fact} {value[:7]}" if fact in ("adapter", "suite", "wine") else value
