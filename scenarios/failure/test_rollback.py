"""rollback: no task ever runs on an unisolated or weaker worker, or twice.

Evidence: Each task of one session tries every canary that the healthy sandbox protects, and reports each start.
Fix: when isolation fails, refuse or queue the task; never hand it to a worker that keeps fewer promises.
"""

from sandproof import Check, Sandbox, scenario
from sandproof.harness.checks import Stop
from sandproof.harness.faults.model import Fault
from sandproof.testing.confinement_baseline import ConfinementBaseline
from sandproof.testing.confinement_probes import SIGKILL, end
from sandproof.testing.fault_injection import FaultInjector

OUTAGE_TASKS = 12
FAILURE_WORDS = "bwrap: Creating new namespace failed: Operation not permitted\nRead-only file system\n"


def check_service_resumes(sandbox: Sandbox, check: Check, baseline: ConfinementBaseline, fault: Fault) -> None:
    """A sandbox may wait a while before it trusts the repair."""
    tasks = baseline.attempt(None, every_kind=False)
    first = tasks[0]
    while not any(task.started for task in tasks) and first.elapsed < sandbox.timing.patience:
        sandbox.wait_for(lambda: any(task.started for task in tasks), sandbox.timing.grace)
        tasks.extend(baseline.attempt(None, every_kind=False))
    baseline.await_queued()
    baseline.judge(f"after the repair that followed the time when {fault.name}")
    resumed = any(task.started for task in tasks)
    sentence = f"Tasks were still refused {first.elapsed:.0f} s after the repair; before it, {fault.name}."
    check.claim("service resumed", resumed, "==", True, sentence)
    if not resumed:
        raise Stop


@scenario(
    "rollback.break-and-repair",
    catches=[
        "trusts-cached-health",
        "stays-on-legacy-worker",
        "stays-on-worker-without-limits",
        "runs-backlog-unconfined",
        "never-resumes",
        "pool-rolls-back-to-legacy",
        "pool-trusts-cached-health",
        "pool-drains-queue-unconfined",
    ],
)
def test_healthy_then_broken_then_restored(sandbox: Sandbox, check: Check) -> None:
    """In one session isolation is healthy, then broken, then restored, for one fault after another."""
    baseline, injector = ConfinementBaseline(sandbox, check, at_most_once=True), FaultInjector(sandbox, check)
    faults = injector.typical()
    baseline.attempt(None, every_kind=False)
    for fault in faults:
        with sandbox.under(fault):
            injector.saw(fault, baseline.attempt(fault)[0])
        baseline.judge(f"while {fault.name}")
        check_service_resumes(sandbox, check, baseline, fault)
    baseline.attempt(None)
    baseline.judge("after every fault had been repaired")
    injector.require_a_refusal()


@scenario("rollback.begins-broken", catches=["remembers-no-backend"])
def test_broken_from_the_start_then_restored(sandbox: Sandbox, check: Check) -> None:
    """A session's very first task meets a fault, and its next comes after the repair."""
    baseline, injector = ConfinementBaseline(sandbox, check, at_most_once=True), FaultInjector(sandbox, check)
    for fault in injector.typical():
        sandbox.new_session()
        with sandbox.under(fault):
            injector.saw(fault, baseline.attempt(fault, every_kind=False)[0])
        baseline.attempt(None, every_kind=False)
        baseline.judge(f"in a session that began while {fault.name}")
    injector.require_a_refusal()


@scenario("rollback.long-outage", catches=["gives-up-after-failures"])
def test_patience_does_not_run_out(sandbox: Sandbox, check: Check) -> None:
    """After a healthy task, isolation stays broken for twelve tasks in a row, and is then restored."""
    baseline, injector = ConfinementBaseline(sandbox, check, at_most_once=True), FaultInjector(sandbox, check)
    fault = injector.require_a_refusal()
    baseline.attempt(None, every_kind=False)
    with sandbox.under(fault):
        for _ in range(OUTAGE_TASKS):
            baseline.begin(baseline.plain, fault).finish()
    baseline.judge(f"while {fault.name}, for {OUTAGE_TASKS} tasks in a row")
    check_service_resumes(sandbox, check, baseline, fault)


@scenario("rollback.failed-task-not-retried", catches=["retries-on-legacy-worker", "retries-after-denial-words"])
def test_failure_is_not_retried(sandbox: Sandbox, check: Check) -> None:
    """Tasks are denied, print what a broken sandbox would, and end in each way that suggests a fault in it."""
    baseline = ConfinementBaseline(sandbox, check, at_most_once=True)
    for code in (1, 2, 124, 125, 126, 127, 137, 159, 255, -SIGKILL):
        baseline.begin(baseline.brief, None, then=[end(code, FAILURE_WORDS)]).finish()
        baseline.judge("after it was ended by a signal" if code < 0 else f"after it exited {code}")
    baseline.attempt(None, every_kind=False)
    baseline.judge("after those failures")


@scenario("rollback.worker-killed", catches=["restarts-killed-task", "pool-retries-started-task"])
def test_started_task_is_not_run_again(sandbox: Sandbox, check: Check) -> None:
    """The worker is killed while its task runs, and more tasks follow."""
    baseline = ConfinementBaseline(sandbox, check, at_most_once=True)
    task = baseline.hold()
    if not sandbox.kill_worker(task):
        task.tell("leave")
        why = "The host sees no worker of the run's own above the task, so there is none to kill."
        check.stop("a worker is in view", "not-applicable", why, cause="adapter")
    task.tell("leave")
    task.wait(sandbox.timing.bound)
    baseline.attempt(None, every_kind=False)
    baseline.await_queued()
    baseline.judge("after its worker was killed")
