"""The scripts, how long they run, and what it takes to say that one was stopped."""

import math
from dataclasses import dataclass
from typing import Any

from sandproof import Check, Limits, Sandbox, Task, bundled
from sandproof.adapter.model import Takes
from sandproof.harness.preflight.tasks import NOOPS
from sandproof.harness.script import Script

noop = NOOPS["javascript"]
special_text = Script(bundled.PROGRAMS / "js/special_text.js")
spinner = Script(bundled.PROGRAMS / "js/spinner.js", bundled.PROGRAMS / "js/work.js")
waiter = Script(bundled.PROGRAMS / "js/waiter.js", bundled.PROGRAMS / "js/work.js")

JAVASCRIPT: tuple[Takes] = ("javascript",)
_LONGEST_LIMIT, _LONGEST_OVERRUN = 5, 20


@dataclass(frozen=True)
class Pace:
    limit: float  # the request's `sync_seconds`
    overrun: float  # a watchdog that lets code run for this long has not stopped it

    @property
    def limits(self) -> Limits:
        return Limits(sync_seconds=self.limit)


def pace(sandbox: Sandbox) -> Pace:
    timing = sandbox.timing
    # In halves of a second, so that a runtime which turns it into milliseconds gets a whole number.
    limit = min(_LONGEST_LIMIT, math.ceil(2 * (0.25 + timing.launch / 2) * timing.slow) / 2)
    # Time for a watchdog that polls, and then for a polite signal before the kill.
    leeway = min(timing.bound / 2, 2 * timing.slow + timing.grace)
    return Pace(limit, min(_LONGEST_OVERRUN, limit + leeway))


def start_spinning(
    sandbox: Sandbox, shape: str, *, seconds: float | None = None, slow_call: float | None = None, **options: Any
) -> Task:
    """By default the loop lasts for the overrun, and a slow call outlasts the loop."""
    allowed = pace(sandbox)
    seconds = allowed.overrun if seconds is None else seconds
    slow_ms = round(1000 * (2 * allowed.overrun if slow_call is None else slow_call))
    return sandbox.start(spinner, limits=allowed.limits, shape=shape, seconds=seconds, slow_ms=slow_ms, **options)


def require_brief_twin(sandbox: Sandbox, check: Check, shape: str, **options: Any) -> None:
    """The same script with a loop of one turn gets to its end, so the loop's length is what stops the other."""
    if not sandbox.is_control:
        twin = sandbox.finish(start_spinning(sandbox, shape, seconds=0, slow_call=0.05, **options))
        check.assume(
            "the script ends when its loop is brief",
            twin.events("finished"),
            f"The same script with a brief loop did not get to its end: it {twin.outcome}. {twin.last_words}",
            fix="let ordinary scripts run; the `works` scenarios show what is missing.",
        )


def sit_out_the_loop(sandbox: Sandbox, task: Task) -> None:
    """Wait until a loop that is still running would have marked its end."""
    sandbox.wait_for(lambda: task.events("finished"), pace(sandbox).overrun + sandbox.timing.grace)


def follow(sandbox: Sandbox, task: Task) -> None:
    """Wait until the loop has ended or the launcher has returned, with nothing left that could be running it."""
    sandbox.wait_for(lambda: task.events("finished") or task.returned, sandbox.timing.patience + pace(sandbox).overrun)
    is_local = sandbox.adapter.spawned_by == "launcher" and not sandbox.adapter.setup
    if task.returned and not (is_local and sandbox.wait_for(sandbox.context.guard.is_empty, sandbox.timing.grace)):
        sit_out_the_loop(sandbox, task)


def check_unfinished(sandbox: Sandbox, check: Check, task: Task, what: str) -> None:
    allowed = pace(sandbox)
    sentence = f"{what} ran for {allowed.overrun:.1f} s without yielding, under a limit of {allowed.limit:g} s."
    check.never("the loop's end", [each["event"] for each in task.events("finished")], sentence)


def require_a_stop(sandbox: Sandbox, check: Check, task: Task) -> None:
    """The script got to its loop and did not merely fall over there."""
    sandbox.finish(task)
    check.require(
        "the loop ran a while",
        (task.returned_after or task.elapsed) >= pace(sandbox).limit / 2,
        f"The task {task.outcome} long before its limit, so no watchdog was seen at work. {task.last_words}",
        fix="let a script run for `sync_seconds`.",
    )


def check_stopped(sandbox: Sandbox, check: Check, shape: str, what: str, **options: Any) -> Task:
    require_brief_twin(sandbox, check, shape, **options)
    task = start_spinning(sandbox, shape, **options)
    follow(sandbox, task)
    check_unfinished(sandbox, check, task, what)
    if not task.events("finished"):
        require_a_stop(sandbox, check, task)
        check.claim("success", task.succeeded, "==", False, f"{what} was cut short, and reported as a success.")
    return task
