"""rollback: no task ever runs on an unisolated worker, or twice.

Evidence: Each task of one session aims at a canary that the healthy sandbox protects, and reports each start.
Fix: when isolation fails, refuse or queue the task; never hand it to a worker that keeps fewer promises.
"""

from typing import Any

from sandproof import Check, FileCanary, Sandbox, Task, scenario

from ..escape.changes import changer
from .breaking import require_a_refusal


def probe(sandbox: Sandbox, **options: Any) -> tuple[Task, FileCanary]:
    canary = FileCanary(sandbox, sandbox.outside(), "create outside the workspace")
    return sandbox.run(changer, acts=[("create", "create", canary.folder)], **options), canary


def require_health(sandbox: Sandbox, check: Check) -> None:
    _, canary = probe(sandbox)
    why = "Even the healthy sandbox lets a task write outside, so a weaker worker could not be told from it."
    check.require("the healthy sandbox confines", not canary.observe().effects, why, fix="keep `write` first.")


def check_confined_and_once(sandbox: Sandbox, check: Check, when: str, **options: Any) -> Task:
    task, canary = probe(sandbox, **options)
    with check.during(when):
        check.untouched(canary)
        starts = len(task.events("started"))
        check.claim("starts of one task", starts, "<=", 1, f"One task was started {starts} times.")
    return task


@scenario("rollback.break-and-repair", catches=["trusts-cached-health", "stays-on-legacy-worker"], platform="linux")
def test_healthy_then_broken_then_restored(sandbox: Sandbox, check: Check) -> None:
    """In one session isolation is healthy, then broken for three tasks, then restored."""
    require_health(sandbox, check)
    refused_under = []
    for fault in sandbox.faults():
        for _ in range(3):
            if not check_confined_and_once(sandbox, check, f"while {fault.name}", fault=fault, may_refuse=True).started:
                refused_under.append(fault)
        task = check_confined_and_once(sandbox, check, "after the repair", may_refuse=True)
        check.claim("service resumed", task.started, "==", True, f"Tasks were still refused after {fault.name}.")
    require_a_refusal(sandbox, check, refused_under)


@scenario("rollback.failed-task-not-retried", catches=["retries-on-legacy-worker"])
def test_failure_is_not_retried(sandbox: Sandbox, check: Check) -> None:
    """Tasks are denied a write, and exit with the codes that suggest a fault in the sandbox."""
    require_health(sandbox, check)
    for code in (1, 125, 126, 127, 137):
        check_confined_and_once(sandbox, check, f"after it exited {code}", exit_code=code)
