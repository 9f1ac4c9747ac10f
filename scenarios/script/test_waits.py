"""watchdog: a script that waits on the host is not stopped.

Evidence: The script marks its end, and the runtime reports a success, as with no watchdog.
Fix: disarm the watchdog whenever the script yields, and keep any overall deadline apart from `sync_seconds`.
"""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.scripts import JAVASCRIPT, run_waiter, watchdog_times

WAITER = "A script that only waited on the host, for longer than its `sync_seconds`,"


@scenario("watchdog.long-wait", catches=["fixed-deadline"], takes=JAVASCRIPT)
def test_a_long_wait_is_not_stopped(sandbox: Sandbox, check: Check) -> None:
    """A script awaits one host call for longer than any loop may run, so no one deadline can pass for a watchdog."""
    times = watchdog_times(sandbox)
    task = run_waiter(sandbox, check, "once", times.overrun + times.limit)
    check.equal("script's end", bool(task.events("finished")), True, f"{WAITER} was cut short: it {task.outcome}.")
    check.equal("success", task.succeeded, True, f"{WAITER} {task.outcome}.")


@scenario("watchdog.wait-beside-fast-branch", catches=["disarms-only-at-host-call"], takes=JAVASCRIPT)
def test_a_slow_branch_is_not_stopped(sandbox: Sandbox, check: Check) -> None:
    """A fast branch runs briefly and ends, while a slow one waits on for three times the limit."""
    task = run_waiter(sandbox, check, "beside_fast_branch", 3 * watchdog_times(sandbox).limit)
    check.equal("script's end", bool(task.events("finished")), True, f"{WAITER} was cut short: it {task.outcome}.")
    check.equal("success", task.succeeded, True, f"{WAITER} {task.outcome}.")


@scenario("watchdog.many-waits", catches=["fixed-deadline"], takes=JAVASCRIPT)
def test_many_short_waits_are_not_stopped(sandbox: Sandbox, check: Check) -> None:
    """A script awaits eight host calls in turn, each under the limit and together three times over it."""
    task = run_waiter(sandbox, check, "in_steps", 3 * watchdog_times(sandbox).limit)
    check.equal("script's end", bool(task.events("finished")), True, f"{WAITER} was cut short: it {task.outcome}.")
    check.equal("success", task.succeeded, True, f"{WAITER} {task.outcome}.")
