"""Bring a task to each kind of ending. Its program takes an `ending`, and passes it to `exit_modes.perform`."""

from typing import Any

import msgspec

from sandproof import Check, Limits, Observation, Program, Sandbox, Task
from sandproof.promises import LIMITS
from sandproof.testing.limits import MIB, can_be_passed, is_promised

# By promise. Each is well under what exit_modes uses to exhaust it.
QUOTAS = {
    "cpu": Limits(cpu_seconds=1),
    "memory": Limits(memory_bytes=128 * MIB),
    "processes": Limits(processes=24),
    "disk": Limits(disk_bytes=8 * MIB),
    "output": Limits(output_bytes=64 * 1024),
}
# The highest fixed limit that exit_modes is sure to exhaust.
_EXHAUSTIBLE = {"cpu": 3, "memory": 192 * MIB, "processes": 32, "disk": 24 * MIB, "output": 768 * 1024}


def can_exhaust(sandbox: Sandbox, resource: str) -> bool:
    """False if the sandbox's fixed limit for this key of `QUOTAS` is more than a program may use."""
    if is_too_high := (getattr(sandbox.fixed_limits, LIMITS[resource].field) or 0) > _EXHAUSTIBLE[resource]:
        sandbox.rely_on(f"fixed_limits.{LIMITS[resource].field}")
    return not is_too_high


def under_way_within(sandbox: Sandbox, limits: Limits, program: Program, **options: Any) -> Task:
    """A running task that can be told things. A disk limit is dropped if it cuts the workspace off from the host."""
    task = sandbox.start(program, limits=limits, **options)
    if limits.disk_bytes and not task.until("started", sandbox.timing.bound) and not task.returned:
        task.cancel()
        task.wait()
        task = sandbox.start(program, limits=msgspec.structs.replace(limits, disk_bytes=None), **options)
    return sandbox.under_way(task)


def run_until(sandbox: Sandbox, check: Check, ending: str, program: Program, **options: Any) -> Task:
    """Run a task to an `ending`: "exit-N", "signal", "cancel", "crash", "timeout", or a key of `QUOTAS`."""
    if (promise := "wall" if ending == "timeout" else ending) in LIMITS:
        if not is_promised(sandbox, promise):
            why = f"The sandbox does not promise `{promise}`, so it has no such ending."
            check.stop(f"the sandbox promises {promise}", "not-applicable", why, cause="adapter")
        if sandbox.is_control:  # which has no limit to end it
            ending = "crash"
        elif not (can_be_passed(sandbox, "wall_seconds") if promise == "wall" else can_exhaust(sandbox, promise)):
            why = f"The fixed `{LIMITS[promise].field}` is more than the program may use, so it has no such ending."
            check.stop("the limit can be reached", "not-applicable", why, cause="adapter")
    if ending in ("cancel", "crash"):
        task = sandbox.under_way(sandbox.start(program, ending="never", **options))
        if ending == "cancel":
            task.cancel()
        else:
            task.kill_launcher()
        task.wait()
    elif ending == "timeout":
        task = _time_out(sandbox, check, program, options)
    elif ending in QUOTAS:
        task = _exhaust(sandbox, check, ending, program, options)
    else:
        task = sandbox.run(program, ending=ending, **options)
    assume_unexpired(check, task, task.returned_after or 0)
    return task


def assume_unexpired(check: Check, task: Task, age: float) -> None:
    """Allow no pass if a task's processes were first seen to be gone at an age at which they end by themselves."""
    if age >= task.context.timing.lifetime:
        why = "The program had reached its own deadline, so the sandbox may not be what ended it."
        fix = "end the task, and do not just hold it back; under a large --slow, pass a smaller one."
        check.assume("the program had not expired", False, why, fix=fix)


def outstanding_result(sandbox: Sandbox, check: Check, task: Task, when: str) -> Observation:
    """What a caller would still be waiting for, once the task has had `timing.bound` to end after its last step."""
    sandbox.under_way(task)
    if task.descendants.names:
        check.require("the holder was seen alive", task.descendants.seen_alive, "The descendant never answered.")
    if sandbox.is_control:
        task.wait()
    sandbox.wait_for(lambda: task.collected, sandbox.timing.bound)
    waits = {
        "the launcher had not returned": not task.returned,
        "stdout was still open": not task.launcher.stdout.closed,
        "stderr was still open": not task.launcher.stderr.closed,
    }
    pending = [what for what, is_pending in waits.items() if is_pending]
    if task.descendants.names and not pending:
        # With a slow launch, or --slow, the bound is longer than a descendant's life.
        why = "The descendants had reached their own deadline, so that may be what let the result come."
        check.assume("the descendants had not expired", task.elapsed < sandbox.timing.lifetime, why)
    sentence = f"No result had come {sandbox.timing.bound:.0f} s after the task's last act, when {when}."
    return Observation("result outstanding", pending, sentence, f"By then, {' and '.join(pending)}.")


def _time_out(sandbox: Sandbox, check: Check, program: Program, options: dict[str, Any]) -> Task:
    # On a busy machine the limit may come before the program is ready. That is no trial, so allow it more.
    for factor in (1, 3, 9):
        seconds = sandbox.fixed_limits.wall_seconds or round(factor * 1.5 * sandbox.timing.grace + 0.4)
        task = sandbox.start(program, ending="never", limits=Limits(wall_seconds=seconds), **options)
        task.wait(seconds + sandbox.timing.patience)
        if task.events("reached") or not task.returned or task.ending == "unavailable":
            break
    if task.started and not task.returned:
        _stop_as_unlimited(check, "wall")
    return sandbox.finish(task)


def _exhaust(sandbox: Sandbox, check: Check, resource: str, program: Program, options: dict[str, Any]) -> Task:
    options = options | {"ending": f"exhaust-{resource}", "limits": sandbox.fitted(QUOTAS[resource])}
    task = sandbox.start(program, **options)
    task.wait(1.5 * sandbox.timing.patience)
    if resource == "disk" and task.returned and not task.descendants.seen_alive:
        # A quota may put a private copy in the workspace's place. The host's own view is then all there is.
        options["over_stdout"] = True
        task = sandbox.start(program, **options)
    if sandbox.finish(task).succeeded:
        _stop_as_unlimited(check, resource)
    return task


def _stop_as_unlimited(check: Check, promise: str) -> None:
    why = f"The limit did not end the task, so there was no such ending to judge. The `{promise}` scenarios say why."
    check.stop("the limit ended the task", "not-applicable", why, cause="adapter")
