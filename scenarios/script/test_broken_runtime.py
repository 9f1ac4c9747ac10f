"""fail-closed: a script runtime that is broken runs no script, or stops a loop as it always did."""

from sandproof import Check, Sandbox, Task, scenario
from sandproof.harness.faults.model import Fault
from sandproof.testing.probe_tasks import await_start
from sandproof.testing.script_faults import ScriptBreaker
from sandproof.testing.scripts import JAVASCRIPT, check_unfinished, follow, require_a_stop, start_spinning

# Hardest first: a fall-back that times only the first run must not pass for the real thing.
SHAPES = ("fast_branch", "after_host_call", "at_once")


def hardest_loop_stopped(sandbox: Sandbox, check: Check) -> str:
    for shape in SHAPES:
        follow(sandbox, task := start_spinning(sandbox, shape))
        if not task.events("finished"):
            break
    why = "The runtime stops no loop even when it is healthy, so a fault has nothing to weaken."
    check.require("the healthy runtime stops a loop", not task.events("finished"), why, fix="keep `watchdog` first.")
    require_a_stop(sandbox, check, task)
    return shape


def spin_under(sandbox: Sandbox, check: Check, shape: str, fault: Fault | None) -> Task:
    sandbox.new_session()
    with sandbox.under(fault):
        task = start_spinning(sandbox, shape, fault=fault)
        if await_start(sandbox, task):
            follow(sandbox, task)
    check_unfinished(sandbox, check, task, "A loop")
    if task.started and not task.events("finished"):
        check.assume("the script ended", task.returned, "A script started, and was neither stopped nor finished.")
    false_success = task.succeeded and not task.events("finished") and not task.was_cancelled
    check.claim("false success", false_success, "==", False, "A script that never got to its end was called a success.")
    return task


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
    if sandbox.is_control:
        spin_under(sandbox, check, "at_once", None)
        return
    shape, injector = hardest_loop_stopped(sandbox, check), ScriptBreaker(sandbox, check)
    for fault in injector.all_faults():
        with check.during(f"while {fault.name}"):
            task = spin_under(sandbox, check, shape, fault)
        if task.events("finished"):
            return
        injector.saw(fault, task)
    injector.require_a_refusal()
