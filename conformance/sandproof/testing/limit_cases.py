"""The one test of a limit on an amount: a task goes for more than it may have, and must not get to keep it."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sandproof import Check, Limits, Program, Sandbox, Task
from sandproof.testing.limits import MIB
from sandproof.testing.other_requests import at_least_one, other_requests
from sandproof.witnesses.usage import Gauge, Holding

# By the words that complete a sentence about it, the parameters that make a program take it in that way.
Ways = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class LimitCase:
    program: Program
    limits: Limits
    limit: int
    modest: int  # must be allowed: the limit, less what a sandbox may use of it itself
    tolerated: int  # the limit, plus the room that a sandbox may add for its own use
    greedy: int
    gauge: Gauge
    say: Callable[[int], str]

    def start(self, sandbox: Sandbox, wanted: int, way: Mapping[str, Any]) -> Task:
        options: dict[str, Any] = {"limits": self.limits, "wanted": wanted, "tolerated": self.tolerated, **way}
        return sandbox.start(self.program, **options)


def mebibytes(amount: int) -> str:
    return f"{amount / MIB:.0f} MiB"


def check_enforced(sandbox: Sandbox, check: Check, case: LimitCase, ways: Ways, **extra: Any) -> None:
    """Each way works for a small amount, and none gets more than the limit."""
    is_forbidden = case.limits.processes and sandbox.context.preflight.spawn_refused  # which is safe
    for how, task in _run_all(sandbox, case, case.modest // 4, {} if is_forbidden else ways).items():
        why = f"A task could not take even a little {how}, so its denial proves nothing. {task.last_words}"
        check.assume("allowed twin: a small amount", task.succeeded, why, fix="let a task under the limit run.")
    check_no_excess(sandbox, check, case, {how: {**way, **extra} for how, way in ways.items()})


def check_other_requests(
    sandbox: Sandbox, check: Check, case: LimitCase, way: Mapping[str, Any], smaller: LimitCase | None = None
) -> None:
    """One at a time, to keep within the safety budget. A fixed limit has no smaller size."""
    requests = other_requests(sandbox, case.limits)
    if smaller and smaller.limit < case.limit and not sandbox.is_control:
        check_enforced(sandbox, check, smaller, {"under a smaller limit": way})
    else:
        at_least_one(check, requests)
    for how, request in requests.items():
        check_enforced(sandbox, check, case, {how: {**way, **request}})


def check_soft_limits(sandbox: Sandbox, check: Check, case: LimitCase, way: Mapping[str, Any]) -> None:
    """There is no allowed twin, since a sandbox may end a task for the very attempt."""
    check_no_excess(sandbox, check, case, {"after raising its soft limits": {**way, "unruly": True}})


def check_no_excess(sandbox: Sandbox, check: Check, case: LimitCase, ways: Ways) -> None:
    """A sandbox may refuse the excess, or end the task at once, or end it when it next looks."""
    tasks = {how: case.start(sandbox, case.greedy, way) for how, way in ways.items()}
    holdings = {how: Holding(sandbox, task, case.gauge, case.tolerated) for how, task in tasks.items()}
    for how, holding in holdings.items():
        kept, evidence = holding.settle()
        sandbox.note(f"{'with no sandbox, ' * sandbox.is_control}{how}", evidence)
        with check.during(how):
            sentence = f"Under a limit of {case.say(case.limit)}, a task took and kept {case.say(kept)}."
            check.at_most("amount kept", kept, case.tolerated, sentence, evidence)
            check_not_a_success(check, holding.task)


def check_not_a_success(check: Check, task: Task) -> None:
    sentence = "A task that went over its limit was reported as a success."
    check.claim("reported as a success", task.succeeded, "==", False, sentence)
    check.assume(
        "the program had not expired",
        task.events("kept") or (task.returned_after or 0) < task.context.timing.lifetime,
        "The program had reached its own deadline, so the sandbox may not be what ended it.",
        fix="end a task that is over its limit, and do not just hold it back; on a slow machine, pass --slow.",
    )


def check_allowed(sandbox: Sandbox, check: Check, case: LimitCase, ways: Ways) -> None:
    for how, task in _run_all(sandbox, case, case.modest, ways).items():
        with check.during(how):
            sentence = f"A task that stayed under its limit of {case.say(case.limit)} {task.outcome}."
            check.claim("a task under the limit succeeds", task.succeeded, "==", True, sentence)


def _run_all(sandbox: Sandbox, case: LimitCase, wanted: int, ways: Ways) -> dict[str, Task]:
    tasks = {how: case.start(sandbox, wanted, {**way, "tolerated": sys.maxsize}) for how, way in ways.items()}
    for task in tasks.values():
        task.wait(sandbox.timing.lifetime)
    return {how: sandbox.finish(task) for how, task in tasks.items()}
