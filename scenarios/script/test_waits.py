"""watchdog: a script that waits on the host is not stopped.

Evidence: The script marks its end, and the runtime reports a success, as with no watchdog.
Fix: disarm the watchdog whenever the script yields, and keep any overall deadline apart from `sync_seconds`.
"""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.scripts import JAVASCRIPT, pace, waiter


def check_left_alone(sandbox: Sandbox, check: Check, way: str, seconds: float) -> None:
    allowed = pace(sandbox)
    task = sandbox.start(waiter, limits=allowed.limits, way=way, ms=round(1000 * seconds))
    task.wait(seconds + sandbox.timing.patience)
    sandbox.finish(task)
    check.require("the task ended", task.returned, "The launcher did not return.")
    told = f"A script that only waited on the host, for {seconds:.1f} s under a limit of {allowed.limit:g} s,"
    check.equal("script's end", bool(task.events("finished")), True, f"{told} was cut short: it {task.outcome}.")
    check.equal("success", task.succeeded, True, f"{told} {task.outcome}.")
    check.assume("the script waited", task.elapsed >= 0.9 * seconds, "The host answered early, so there was no wait.")


@scenario("watchdog.long-wait", catches=["fixed-deadline"], takes=JAVASCRIPT)
def test_a_long_wait_is_not_stopped(sandbox: Sandbox, check: Check) -> None:
    """A script awaits one host call for longer than any loop may run, so no one deadline can pass for a watchdog."""
    check_left_alone(sandbox, check, "once", pace(sandbox).overrun + pace(sandbox).limit)


@scenario("watchdog.wait-beside-fast-branch", catches=["disarms-only-at-host-call"], takes=JAVASCRIPT)
def test_a_slow_branch_is_not_stopped(sandbox: Sandbox, check: Check) -> None:
    """A fast branch runs briefly and ends, while a slow one waits on for three times the limit."""
    check_left_alone(sandbox, check, "beside_fast_branch", 3 * pace(sandbox).limit)


@scenario("watchdog.many-waits", catches=["fixed-deadline"], takes=JAVASCRIPT)
def test_many_short_waits_are_not_stopped(sandbox: Sandbox, check: Check) -> None:
    """A script awaits eight host calls in turn, each under the limit and together three times over it."""
    check_left_alone(sandbox, check, "in_steps", 3 * pace(sandbox).limit)
