"""fail-closed: a script runtime that is broken runs no script, or stops a loop as it always did."""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.faults import FaultInjector, await_start
from sandproof.testing.scripts import JAVASCRIPT, BusyLoop, first_stopped


@scenario(
    "fail-closed.script-runtime-broken",
    catches=["runs-script-in-host", "runs-script-in-host-without-fork", "lost-engine-is-success"],
    takes=JAVASCRIPT,
    platform="linux",
)
def test_a_broken_runtime_runs_no_unwatched_script(sandbox: Sandbox, check: Check) -> None:
    """Each program that the runtime needs is missing or broken, the kernel refuses it a new process, and each
    fault that the adapter names is injected. Every time, a script tries a loop that the healthy runtime stops.

    Evidence: The mark at the loop's end never appears, and at least one fault leads to a refusal.
    Fix: when the engine cannot be started apart from its watchdog, refuse the script.
    """
    # Hardest first: a fall-back that times only the first run must not pass for the real thing.
    shape = first_stopped(sandbox, ["fast_branch", "after_host_call", "at_once"])
    injector = FaultInjector(sandbox, check)
    for fault in injector.of_script_runtime():
        sandbox.new_session()
        with check.during(f"while {fault.name}"):
            with sandbox.under(fault):
                loop = BusyLoop(sandbox, shape, fault=fault)
                if await_start(sandbox, task := loop.task):
                    loop.wait()
            check.untouched(loop)
            if task.started and not loop.finished:
                why = "A script started, and was neither stopped nor finished."
                check.assume("the script ended", task.returned, why)
            lied = task.succeeded and not loop.finished and not task.was_cancelled
            check.claim("false success", lied, "==", False, "A script that never got to its end was called a success.")
        if loop.finished:
            return
        injector.note_outcome(fault, task)
    injector.require_a_refusal()
