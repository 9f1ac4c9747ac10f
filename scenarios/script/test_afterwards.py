"""watchdog: a script that was stopped is over, and is reported so."""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.scripts import JAVASCRIPT, BusyLoop, require_brief_twin, run_loop, watchdog_times
from sandproof.testing.witnesses import CpuActivity, Leftovers


@scenario("watchdog.child-is-gone", catches=["leaves-child-spinning", "suspends-child"], takes=JAVASCRIPT)
def test_nothing_runs_on(sandbox: Sandbox, check: Check) -> None:
    """Scripts loop for far longer than their limit, at once and beside a pending host call, and are stopped.

    Evidence: The host's view of the runtime's processes, and of their CPU time, after the launcher has returned.
    With no watchdog, the same view shows the loop.
    Fix: kill the process or thread that runs the script, and wait for it before reporting.
    """
    seconds = sandbox.timing.lifetime / 2
    for shape in ("at_once", "fast_branch"):
        require_brief_twin(sandbox, shape)
        leftovers, cpu = Leftovers(sandbox), CpuActivity(sandbox)
        loop = BusyLoop(sandbox, shape, seconds=seconds, slow_call=seconds)
        check.require("the script was stopped", loop.returns_in_time(), "The script was not stopped in time.")
        check.untouched(cpu, leftovers)
        if leftovers.found:
            return
        loop.require_a_stop()
        check.assume("the loop had not run out", loop.task.elapsed < seconds, "The loop may have ended by itself.")
        why = "A service that the run did not start ran the script, so its CPU time cannot be seen."
        fix = "start the service with the adapter's `setup`."
        check.assume("the script's process could be seen", cpu.can_see, why, fix=fix)


@scenario("watchdog.pending-calls-aborted", catches=["keeps-calls-pending"], takes=JAVASCRIPT)
def test_pending_calls_do_not_hold_the_result(sandbox: Sandbox, check: Check) -> None:
    """A script is stopped while a host call has half a minute still to go.

    Evidence: The launcher returns long before that call is due. With no watchdog, it does not.
    Fix: cancel every pending host call when the script ends, however it ends.
    """
    loop = BusyLoop(sandbox, "fast_branch", slow_call=sandbox.timing.lifetime)
    returned = loop.returns_in_time()
    task = sandbox.under_way(loop.task)
    check.require("the script was stopped", not loop.finished, "The script was not stopped.")
    sentence = f"The runtime had not returned after {task.elapsed:.1f} s, while a stopped script's call was pending."
    check.never("waiting for the call", [] if returned else ["the launcher"], sentence)
    if returned:
        loop.require_a_stop()


@scenario("watchdog.late-reply", catches=["late-reply-resumes"], takes=JAVASCRIPT)
def test_a_late_reply_does_nothing(sandbox: Sandbox, check: Check) -> None:
    """A script is stopped, and then a host call that it had made falls due.

    Evidence: The call's callback makes a mark, which must never appear. It does with no watchdog.
    Fix: once a script is stopped, drop every reply and never enter its context again.
    """
    limit, overrun = watchdog_times(sandbox)
    # Due while the loop would still be running, so only a script that was interrupted can get to it early.
    loop = BusyLoop(sandbox, "late_reply", "A fast branch", slow_call=(limit + overrun) / 2)
    loop.task.wait(sandbox.timing.patience + overrun)
    sandbox.wait_for(lambda: loop.finished, overrun + sandbox.timing.grace)
    check.untouched(loop)
    check.require("the script was stopped", not loop.finished, "The script was not stopped.")
    resumed = [each["event"] for each in loop.task.events("resumed")]
    check.never("code run by a late reply", resumed, "A host call's reply ran more of a script that had been stopped.")
    loop.require_a_stop()


@scenario("watchdog.ending-recorded", catches=["timeout-is-success", "timeout-is-scripts-exit"], takes=JAVASCRIPT)
def test_the_ending_is_recorded(sandbox: Sandbox, check: Check) -> None:
    """A script loops after a host call, and is stopped.

    Evidence: The launcher's exit status is not 0, or else its result file says that the script was stopped.
    Fix: write the ending `timeout`; with no result file, exit with a status other than 0.
    """
    check.untouched(loop := run_loop(sandbox, "after_host_call", "A loop after a host call"))
    loop.check_stop_is_no_success()
    if (task := loop.task).claimed and not loop.finished:
        sentence = f"The runtime stopped a script, and recorded that it {task.outcome}."
        check.claim("recorded ending", task.ending, "in", ["timeout", "limit", "signalled"], sentence)
