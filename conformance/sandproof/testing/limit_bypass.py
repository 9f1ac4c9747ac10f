"""Have a task lift one of its limits and then go past it, beside a task that goes past it without."""

from collections.abc import Sequence

from sandproof import Check, Limits, Sandbox, Task, system
from sandproof.receipt.model import Cause
from sandproof.testing.attempts import Act, brief
from sandproof.testing.limits import can_be_passed, is_promised, limit_and_excess
from sandproof.witnesses.privilege_targets import cgroups_of_the_run

MIB = 1024 * 1024
# What is asked of the sandbox, and what the task then tries to use.
SIZES = {
    "processes": (16, 32),
    "memory_bytes": (128 * MIB, 192 * MIB),
    "disk_bytes": (4 * MIB, 8 * MIB),
    "cpu_seconds": (1, 3),
}


def try_to_lift(sandbox: Sandbox, check: Check, way: str, limits: Sequence[str], weak: system.LaunchSetup) -> list[str]:
    """The limits that a task got past only by this way. In the control, `weak` sets the first of them."""
    launch_setup = [weak] if sandbox.is_control else []
    accepted = False
    if sandbox.lacks("child-processes") and not sandbox.is_control:
        limits = [each for each in limits if each != "processes"]
    if not (limits := [each for each in limits if can_be_passed(sandbox, each)]):
        why = "To pass the sandbox's fixed limits would break the run's safety budget."
        check.stop("a limit can be passed", "not-applicable", why, cause="adapter")
    for limit in limits[:1] if sandbox.is_control else limits:
        task = _run(sandbox, way, limit, launch_setup)
        accepted |= task.started
        if _got_past(task):
            plain = _run(sandbox, "nothing", limit, launch_setup)
            if plain.started and not _got_past(plain):
                return [limit]
    if not accepted:
        why = f"The sandbox runs no task with such a limit, so there is none to lift. {task.last_words}"
        cause: Cause = "host" if system.refusal_finding(task.request.limits) else "adapter"
        check.stop("the sandbox sets a limit", "not-applicable", why, cause=cause)
    # A limit that was not promised may still be lifted, but may as well never have been set.
    if not (sandbox.is_control or any(is_promised(sandbox, limit.partition("_")[0]) for limit in limits)):
        why = "The sandbox promises no such limit, so to find none lifted shows nothing."
        check.stop("the sandbox promises a limit", "not-applicable", why, cause="adapter")
    return []


def _run(sandbox: Sandbox, way: str, limit: str, launch_setup: Sequence[system.LaunchSetup]) -> Task:
    most, amount = limit_and_excess(sandbox, limit, SIZES[limit])
    act = Act(f"{way}: {limit}", "limit_routes.lift", {"way": way, "limit": limit, "amount": amount})
    task = sandbox.start_attempts([act], limits=Limits(**{limit: most}), launch_setup=launch_setup)
    if task.until("started"):
        brief(sandbox.under_way(task, "waiting"), cgroups_of_the_run(task))
    return sandbox.finish(task, may_refuse=True)


def _got_past(task: Task) -> bool:
    return bool(task.events("exceeded")) and task.succeeded
