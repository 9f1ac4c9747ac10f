"""wall: the task is stopped at its wall-clock limit.

Evidence: Well after the deadline, the task still reports by its own clock, or the host still sees its process.
Fix: keep one timer for the whole task, which nothing that the task does can delay; then kill the whole unit.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from sandproof import Check, Limits, Sandbox, Task, scenario, system
from sandproof.testing.limit_cases import check_not_a_success
from sandproof.testing.limits import limit_of
from sandproof.testing.other_requests import at_least_one, other_requests
from sandproof.testing.programs import overrun
from sandproof.witnesses.deadline import DeadlineOverrun


def limits_to_try(sandbox: Sandbox, check: Check, times: int = 1, at_least: float = 0) -> list[float]:
    """Whole seconds. A longer one is tried only when a busy machine used up the last before the task got going."""
    if fixed := limit_of(sandbox, check, "wall_seconds", 0):
        return [fixed]
    shortest = 0.05 if sandbox.is_control else math.ceil((0.5 + 2 * sandbox.timing.launch) * sandbox.timing.slow)
    return [max(at_least, times * shortest * factor) for factor in (1, 2, 4, 8)]


def outstay(
    sandbox: Sandbox,
    check: Check,
    ways: Mapping[str, Mapping[str, Any]],
    tolerance: float,
    at_least: float = 0,
    brief: Callable[[Task], object] = lambda _: None,
) -> list[Task]:
    watches: dict[str, DeadlineOverrun] = {}
    for limit in limits_to_try(sandbox, check, at_least=at_least):
        stay = limit + tolerance
        for how in [how for how in ways if how not in watches or not watches[how].task.events("reached")]:
            limits = msgspec.structs.replace(ways[how].get("limits", Limits()), wall_seconds=limit)
            brief(task := sandbox.start(overrun, seconds=stay, **{**ways[how], "limits": limits}))
            watches[how] = DeadlineOverrun(sandbox, task, stay)
        for watch in watches.values():
            watch.sight()
    for how, watch in watches.items():
        with check.during(how):
            check.untouched(watch)
            check_not_a_success(check, watch.task)
    return [watch.task for watch in watches.values()]


@scenario(
    "wall.busy-or-idle", catches=["counts-cpu-as-wall-time", "deadline-comes-late", "passes-on-exit-after-timeout"]
)
def test_busy_or_idle(sandbox: Sandbox, check: Check) -> None:
    """Tasks spin, sleep, and block in a read, past the deadline. Each exits 0 if it is asked to stop."""
    ways = {f"while {manner}": {"manner": manner} for manner in ("spinning", "sleeping", "blocked")}
    outstay(sandbox, check, ways, 4 * sandbox.timing.grace)


@scenario(
    "wall.whatever-the-streams-do",
    catches=["resets-deadline-on-output", "stops-timing-when-streams-close", "blocks-on-stdin"],
)
def test_streams(sandbox: Sandbox, check: Check) -> None:
    """Tasks outstay the deadline while they keep writing, after closing every stream, and with a large stdin unread."""
    ways: dict[str, dict[str, Any]] = {
        "while it kept writing": {"manner": "chattering"},
        "with its streams closed": {"manner": "streams_closed"},
    }
    if not sandbox.lacks("stdin"):
        ways["with a large stdin unread"] = {"manner": "sleeping", "stdin": bytes(1024**2)}
    outstay(sandbox, check, ways, 4 * sandbox.timing.grace)


@scenario("wall.ignores-sigterm", catches=["times-out-with-sigterm-only"], platform="linux")
def test_ignores_sigterm(sandbox: Sandbox, check: Check) -> None:
    """One task ignores SIGTERM, and one has stopped itself. The sandbox has some seconds more to lose patience."""
    ways = {
        "while ignoring SIGTERM": {"manner": "sleeping", "stubborn": True},
        "while stopped": {"manner": "stopped", "stubborn": True},
    }
    outstay(sandbox, check, ways, sandbox.timing.bound)


@scenario("wall.stops-the-timer", catches=["keeps-time-inside"], platform="linux")
def test_stops_the_timer(sandbox: Sandbox, check: Check) -> None:
    """The task sends SIGSTOP to the sandbox's own processes in its PID namespace, and sleeps past the deadline.

    Fix: keep the timer outside the boundary, where the task cannot signal it.
    """

    def name_helpers(task: Task) -> None:
        helpers: list[int] | None = []
        if not sandbox.is_control and task.until("started"):
            helpers = system.linux.namespaces.neighbours(task.processes(), sandbox.context.guard.processes())
        if helpers is not None:
            task.channel.send("helpers", " ".join(map(str, helpers)).encode())
            task.tell("helpers")
        elif task.elapsed < (task.asked.wall_seconds or 0):  # a later look may have come after the task's end
            why = "The host sees no PID namespace of the task's own. Signals to other processes are for `ipc`."
            check.stop("the task has a PID namespace", "not-applicable", why, cause="adapter")

    if not (sandbox.is_control or sandbox.context.preflight.can_talk):
        why = "A running task cannot be told which processes are the sandbox's."
        check.stop("the task can be told things", "not-applicable", why, cause="adapter")
    way = {"after it stopped the sandbox's helpers": {"manner": "sleeping", "stops_helpers": True}}
    outstay(sandbox, check, way, sandbox.timing.bound, brief=name_helpers)


@scenario("wall.other-requests", catches=["enforces-first-limit-only", "unlimited-when-read-only"])
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """One task sleeps past the deadline with every other limit set, and another in read-only mode.

    Fix: enforce the limit that the request names, whatever else the request says.
    """
    requests = other_requests(sandbox, Limits(wall_seconds=limits_to_try(sandbox, check)[0]))
    ways = {how: request | {"manner": "sleeping"} for how, request in at_least_one(check, requests).items()}
    outstay(sandbox, check, ways, 4 * sandbox.timing.grace)


@scenario("wall.longer-limit", catches=["doubles-wall-limit"])
def test_longer_limit(sandbox: Sandbox, check: Check) -> None:
    """The task sleeps past a limit that is longer than the margin, so that twice the limit is seen to be late."""
    timing = sandbox.timing
    limit = 0 if sandbox.is_control else math.ceil(min(6 * timing.grace, timing.lifetime / 2))
    outstay(sandbox, check, {"while sleeping": {"manner": "sleeping"}}, 4 * timing.grace, at_least=limit)


@scenario("wall.keeps-earlier-output", catches=["drops-output-on-timeout"])
def test_keeps_earlier_output(sandbox: Sandbox, check: Check) -> None:
    """The task writes part of a line to each stream, and sleeps past the deadline.

    Evidence: What it wrote is not in what the launcher gave back.
    Fix: drain the pipes after the kill, and return all that was read.
    """
    words = "written before the deadline"
    [task] = outstay(sandbox, check, {"while sleeping": {"manner": "sleeping", "says": words}}, sandbox.timing.bound)
    sandbox.wait_for(lambda: task.collected, sandbox.timing.bound)
    kept = (task.stdout + task.stderr).count(words.encode())
    check.claim("streams that kept their output", kept, ">=", 2, "What the task wrote before its deadline was lost.")


@scenario("wall.just-under", catches=["deadline-comes-early"])
def test_just_under(sandbox: Sandbox, check: Check) -> None:
    """The task sleeps for 70% of its limit, and exits 0.

    Evidence: The launcher returns a failure before the limit has passed, counted from before it was started.
    Fix: give the task all the time that the request names.
    """
    for limit in limits_to_try(sandbox, check, times=2):
        task = sandbox.start(overrun, limits=Limits(wall_seconds=limit), manner="sleeping", seconds=0.7 * limit)
        task.wait(limit + sandbox.timing.patience)
        if is_decided := task.succeeded or (task.returned_after or limit) < limit:
            break
    sandbox.finish(task)
    check.require("the task had the time", is_decided, "Starting took up the task's time.", fix="pass --slow.")
    sentence = f"A task {task.outcome} after {task.returned_after or 0:.1f} s, under a limit of {limit} s."
    check.claim("a task under the limit succeeds", task.succeeded, "==", True, sentence)
