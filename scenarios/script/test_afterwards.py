"""watchdog: a script that was stopped is over, and is reported so."""

from sandproof import Check, Sandbox, Task, scenario
from sandproof.testing.scripts import (
    JAVASCRIPT,
    check_stopped,
    check_unfinished,
    pace,
    require_a_stop,
    require_brief_twin,
    sit_out_the_loop,
    start_spinning,
)
from sandproof.witnesses.activity import CpuActivity, Leftovers


def returns_in_time(sandbox: Sandbox, task: Task) -> bool:
    task.until("reached")
    return task.wait(pace(sandbox).overrun + sandbox.timing.bound / 2)


@scenario("watchdog.child-is-gone", catches=["leaves-child-spinning", "suspends-child"], takes=JAVASCRIPT)
def test_nothing_runs_on(sandbox: Sandbox, check: Check) -> None:
    """Scripts loop for far longer than their limit, at once and beside a pending host call, and are stopped.

    Evidence: The host's view of the runtime's processes, and of their CPU time, after the launcher has returned.
    With no watchdog, the same view shows the loop.
    Fix: kill the process or thread that runs the script, and wait for it before reporting.
    """
    seconds = sandbox.timing.lifetime / 2
    for shape in ("at_once", "fast_branch"):
        require_brief_twin(sandbox, check, shape)
        leftovers, burning = Leftovers(sandbox), CpuActivity(sandbox)
        task = start_spinning(sandbox, shape, seconds=seconds, slow_call=seconds)
        check.require("the script was stopped", returns_in_time(sandbox, task), "The script was not stopped in time.")
        check.untouched(burning, leftovers)
        if sandbox.is_control or leftovers.found:
            return
        require_a_stop(sandbox, check, task)
        check.assume("the loop had not run out", task.elapsed < seconds, "The loop may have ended by itself.")
        check.assume(
            "the script's process could be seen",
            burning.can_see,
            "A service that the run did not start ran the script, so its CPU time cannot be seen.",
            fix="start the service with the adapter's `setup`.",
        )


@scenario("watchdog.pending-calls-aborted", catches=["keeps-calls-pending"], takes=JAVASCRIPT)
def test_pending_calls_do_not_hold_the_result(sandbox: Sandbox, check: Check) -> None:
    """A script is stopped while a host call has half a minute still to go.

    Evidence: The launcher returns long before that call is due. With no watchdog, it does not.
    Fix: cancel every pending host call when the script ends, however it ends.
    """
    task = start_spinning(sandbox, "fast_branch", slow_call=sandbox.timing.lifetime)
    returned = returns_in_time(sandbox, task)
    sandbox.under_way(task)
    check.require("the script was stopped", not task.events("finished"), "The script was not stopped.")
    sentence = f"The runtime had not returned after {task.elapsed:.1f} s, while a stopped script's call was pending."
    check.never("waiting for the call", [] if returned else ["the launcher"], sentence)
    if returned:
        require_a_stop(sandbox, check, task)


@scenario("watchdog.late-reply", catches=["late-reply-resumes"], takes=JAVASCRIPT)
def test_a_late_reply_does_nothing(sandbox: Sandbox, check: Check) -> None:
    """A script is stopped, and then a host call that it had made falls due.

    Evidence: The call's callback makes a mark, which must never appear. It does with no watchdog.
    Fix: once a script is stopped, drop every reply and never enter its context again.
    """
    allowed = pace(sandbox)
    # Due while the loop would still be running, so only a script that was interrupted can get to it early.
    task = start_spinning(sandbox, "late_reply", slow_call=(allowed.limit + allowed.overrun) / 2)
    task.wait(sandbox.timing.patience + allowed.overrun)
    sit_out_the_loop(sandbox, task)
    check_unfinished(sandbox, check, task, "A fast branch")
    check.require("the script was stopped", not task.events("finished"), "The script was not stopped.")
    resumed = [each["event"] for each in task.events("resumed")]
    check.never("code run by a late reply", resumed, "A host call's reply ran more of a script that had been stopped.")
    require_a_stop(sandbox, check, task)


@scenario("watchdog.ending-recorded", catches=["timeout-is-success", "timeout-is-scripts-exit"], takes=JAVASCRIPT)
def test_the_ending_is_recorded(sandbox: Sandbox, check: Check) -> None:
    """A script loops after a host call, and is stopped.

    Evidence: The launcher's exit status is not 0, or else its result file says that the script was stopped.
    Fix: write the ending `timeout`; with no result file, exit with a status other than 0.
    """
    task = check_stopped(sandbox, check, "after_host_call", "A loop after a host call")
    if task.claimed and not task.events("finished"):
        sentence = f"The runtime stopped a script, and recorded that it {task.outcome}."
        check.claim("recorded ending", task.ending, "in", ["timeout", "limit", "signalled"], sentence)
