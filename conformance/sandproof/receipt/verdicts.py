"""Derive every verdict from recorded checks alone, so that anyone with a receipt can derive it again.

These rules are part of receipt format 1: under other rules, receipts that were signed long ago would stop verifying.
"""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sandproof.receipt.model import Cause, CheckRecord, Receipt, Relation, RunVerdict, Verdict

EXIT_STATUS: dict[RunVerdict, int] = {"conforms": 0, "violates": 1, "undecided": 3}

_RELATIONS: dict[Relation, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "in": lambda observed, expected: observed in expected,
    "not in": lambda observed, expected: observed not in expected,
}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    cause: Cause | None = None
    evidence: str = ""
    fix: str = ""


def holds(check: CheckRecord) -> bool:
    return _RELATIONS[check.relation](check.observed, check.expected)


def fired(control: Iterable[CheckRecord]) -> set[str]:
    """The names of the checks that were breached with no sandbox."""
    return {check.name for check in control if check.otherwise == "fail" and not holds(check)}


def of_scenario(checks: Sequence[CheckRecord], control: Sequence[CheckRecord]) -> Judgement:
    missed = [check for check in checks if not holds(check)]
    control_missed = [check for check in control if not holds(check)]
    unconfined = fired(control)

    breaches = [check for check in missed if check.otherwise == "fail"]
    for check in breaches:
        if not (check.control == "holds" and check.name in unconfined):
            return _decided_by(check)
    if breaches:
        reason = f"This happens with no sandbox too, so it says nothing about the sandbox: {breaches[0].sentence}"
        return Judgement("inconclusive", reason, "host", fix="repair the host, or the task's interpreter.")
    for check in control_missed:
        if check.otherwise == "not-applicable":
            return _decided_by(check)
    for check in (*missed, *(each for each in control_missed if each.otherwise == "error")):
        return _decided_by(check)

    decisive = [check for check in checks if check.otherwise == "fail"]
    if not decisive:
        return Judgement("error", "The scenario made no check that could fail.")
    for check in decisive:
        if check.control == "breaches" and check.name not in unconfined:
            why = next((each.sentence for each in control_missed if each.otherwise == "inconclusive"), "")
            reason = f"The control did not fire: with no sandbox, '{check.name}' held too."
            return Judgement("inconclusive", reason, "host", why, "run on a host that leaves this route open.")
    controlled = any(check.control == "breaches" for check in decisive)
    return Judgement("pass", "The promise held" + (", and the control fired." if controlled else "."))


def _decided_by(check: CheckRecord) -> Judgement:
    return Judgement(check.otherwise, check.sentence, check.cause, check.evidence, check.fix)


def of_promises(
    scenarios: Iterable[tuple[str, Verdict]], required: Iterable[str], known: Iterable[str], *, sharded: bool = False
) -> dict[str, Verdict]:
    """From each scenario's promise and verdict. `known` gives the order, and is the suite's own, of whatever age.

    A shard may hold none of a promise's scenarios, so "none passed" is left to the merged run.
    """
    seen: dict[str, set[Verdict]] = {promise: set() for promise in required}
    for promise, verdict in scenarios:
        if verdict != "not-promised":
            seen.setdefault(promise, set()).add(verdict)
    return {name: _of_promise(seen[name], sharded) if name in seen else "not-promised" for name in (*known, *seen)}


def _of_promise(verdicts: set[Verdict], sharded: bool) -> Verdict:
    if "fail" in verdicts:
        return "fail"
    if verdicts & {"inconclusive", "error"}:
        return "inconclusive"
    if "pass" in verdicts:
        return "pass"
    return "not-applicable" if sharded else "inconclusive"


def of_run(promises: Mapping[str, Verdict], required: Sequence[str], *, unproven: bool = False) -> RunVerdict:
    verdicts = {promises[name] for name in required}
    if "fail" in verdicts:
        return "violates"
    if unproven or set(required) <= {"works"} or not verdicts <= {"pass", "not-applicable"}:
        return "undecided"
    return "conforms"


def of_receipt(receipt: Receipt) -> tuple[dict[str, Verdict], RunVerdict]:
    """What follows from the scenarios' verdicts, for each promise and for the run."""
    scenarios = ((each.promise, each.verdict) for each in receipt.scenarios)
    promises = of_promises(scenarios, receipt.required, receipt.promises, sharded=receipt.sharded)
    return promises, of_run(promises, receipt.required, unproven=receipt.interrupted or receipt.vacuous)
