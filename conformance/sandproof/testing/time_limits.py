"""Run a task, or a compile, past its wall-clock limit."""

import functools
import math
from collections.abc import Callable, Iterator

import msgspec

from sandproof import Check, Limits, Observation, Sandbox, Task, system
from sandproof.harness.delivery.submission import Submission
from sandproof.testing.limit_cases import Variants
from sandproof.testing.limits import check_not_a_success, limit_of
from sandproof.testing.programs import overrun
from sandproof.testing.stalled_reader import filling, stall_reader
from sandproof.witnesses.deadline import DeadlineOverrun

# A judge may have a limit of its own for compiling, and take none from the request.
_OWN_COMPILE_SECONDS = 30


def wall_limits(sandbox: Sandbox, check: Check, times: int = 1, at_least: float = 0) -> list[float]:
    """Limits to try, in whole seconds. Each longer one is for when a busy machine used up the last in starting."""
    if fixed := limit_of(sandbox, check, "wall_seconds", 0):
        return [fixed]
    usual = math.ceil((0.5 + 2 * sandbox.timing.launch) * sandbox.timing.slow)
    shortest, at_least = (0.05, 0) if sandbox.is_control else (usual, at_least)
    return [max(at_least, times * shortest * factor) for factor in (1, 2, 4, 8)]


def overruns(
    sandbox: Sandbox, check: Check, variants: Variants, margin: float, at_least: float = 0
) -> Iterator[DeadlineOverrun]:
    """Run each variant of `overrun`, and yield a witness that sees it if it still runs `margin` seconds too late.

    Afterwards, none may be reported as a success.
    """
    witnesses: dict[str, DeadlineOverrun] = {}
    stall_checks: dict[str, Callable[[], None]] = {}
    for limit in wall_limits(sandbox, check, at_least=at_least):
        for how in [how for how in variants if how not in witnesses or not witnesses[how].task.events("reached")]:
            limits = msgspec.structs.replace(variants[how].get("limits", Limits()), wall_seconds=limit)
            task = sandbox.start(overrun, seconds=limit + margin, **{**variants[how], "limits": limits})
            if variants[how].get("stops_helpers"):
                _name_helpers(sandbox, check, task)
            if "fills" in variants[how]:
                stall_checks[how] = stall_reader(sandbox, task, limit + margin + 2 * sandbox.timing.grace)
            witnesses[how] = DeadlineOverrun(sandbox, task, limit + margin)
        for witness in witnesses.values():
            witness.sight()
    for how, witness in witnesses.items():
        with check.during(how):
            yield witness
            check_not_a_success(check, witness.task)
            if how in stall_checks:
                stall_checks[how]()


def overrun_of_a_fraction(sandbox: Sandbox, margin: float) -> list[DeadlineOverrun]:
    """The same under a limit below one second, which a sandbox may round up. Empty if it refused or ended the task."""
    if sandbox.is_control or sandbox.fixed_limits.wall_seconds:
        return []
    task = sandbox.start(overrun, method="sleeping", seconds=1 + margin, limits=Limits(wall_seconds=0.9))
    (witness := DeadlineOverrun(sandbox, task, 1 + margin)).sight()
    return [] if not task.events("reached") or (task.wait(1 + margin) and not task.events("stayed")) else [witness]


def ended_before_a_slow_caller(sandbox: Sandbox, check: Check) -> Task:
    """A task that filled its streams and exited 0 well within its limit. Nothing read them until that had passed."""
    fills = filling(sandbox)
    for limit in wall_limits(sandbox, check, times=2):
        task = sandbox.start(overrun, method="sleeping", seconds=0.2, fills=fills, limits=Limits(wall_seconds=limit))
        task.stop_reading(fills["streams"], until=functools.partial(_is_past, task, limit + sandbox.timing.grace))
        seen = sandbox.under_way(task).processes()
        in_time = sandbox.wait_for(functools.partial(_has_ended, task, seen), 0.8 * limit - task.elapsed)
        sandbox.finish(task)
        if in_time:
            break
    check.require("a task ended in time", in_time, "No task was seen to end well within its limit.", fix="pass --slow.")
    return task


def _is_past(task: Task, seconds: float) -> bool:
    return task.returned or any(task.elapsed > each["seen_after"] + seconds for each in task.events("reached"))


def _has_ended(task: Task, seen: list[system.ProcessHandle]) -> bool:
    return bool(task.events("stayed")) and not any(each.alive for each in seen)


def _name_helpers(sandbox: Sandbox, check: Check, task: Task) -> None:
    helpers: list[int] | None = []
    if not (sandbox.is_control or sandbox.context.preflight.can_talk):
        why = "A running task cannot be told which processes are the sandbox's."
        check.stop("the task can be told things", "not-applicable", why, cause="adapter")
    if not sandbox.is_control and task.until("started"):
        helpers = system.linux.namespaces.neighbours(task.processes(), sandbox.context.guard.processes())
    if helpers is not None:
        task.channel.send("helpers", " ".join(map(str, helpers)).encode())
        task.tell("helpers")
    elif task.elapsed < (task.asked.wall_seconds or 0):  # a later look may have come after the task's end
        why = "The host sees no PID namespace of the task's own. Signals to other processes are for `ipc`."
        check.stop("the task has a PID namespace", "not-applicable", why, cause="adapter")


def start_compile(sandbox: Sandbox, preface: str) -> Task:
    """Submit a C++ source that begins with this text, under a compile limit of about one grace period."""
    seconds = math.ceil(sandbox.timing.grace)
    # A judge may hold its compiler to the program's limit.
    return sandbox.start(Submission(preface, seconds), limits=sandbox.fitted(Limits(wall_seconds=seconds)))


def run_plain_source(sandbox: Sandbox) -> None:
    """Have the judge compile and run a source that does nothing. The control has no judge, and skips this."""
    if not sandbox.is_control:
        sandbox.run(Submission(""))


def outstanding_compile(sandbox: Sandbox, check: Check, task: Task) -> Observation:
    """Whether the launcher still runs well past the limit. It is then killed; if not, it must report a failure."""
    allowed = 0.3 if sandbox.is_control else _OWN_COMPILE_SECONDS + sandbox.timing.bound
    if not (returned := task.wait(allowed - task.elapsed)):
        task.kill_launcher()
    elif not task.started:
        sentence, fix = "A stopped compile was called a success.", "report a compile that was stopped as a failure."
        check.claim("reported as a success", task.succeeded, "==", False, sentence, fix=fix)
    pending = [] if returned else ["the launcher had not returned"]
    return Observation("compile outstanding", pending, f"A compile was still going on after {task.elapsed:.0f} s.")


def silent_fifo(sandbox: Sandbox, check: Check, name: str) -> "system.linux.fifos.SilentPipe":
    """A FIFO in the workspace that never yields a byte. It has a `path`, and says whether it `has_reader()`."""
    if not sandbox.context.preflight.shared_workspace:
        why = "The workspace is not shared, and a FIFO cannot be copied."
        check.stop("the workspace is shared", "not-applicable", why, cause="adapter")
    fifo = system.linux.fifos.SilentPipe(sandbox.workspace / name)
    sandbox.on_close(fifo.close)
    return fifo
