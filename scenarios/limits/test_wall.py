"""wall: the task is stopped at its wall-clock limit.

Evidence: Well after the deadline, the task still reports by its own clock, or the host still sees its process.
Fix: keep one timer for the whole task, which nothing that the task does can delay. At the limit, kill the whole unit.
"""

import math
from typing import Any

from sandproof import Check, Limits, Sandbox, scenario
from sandproof.testing import programs
from sandproof.testing.requests import at_least_one, in_turn, other_requests
from sandproof.testing.stalled_reader import filling, past_a_buffer
from sandproof.testing.time_limits import overrun_of_a_fraction, overruns, wall_limits


@scenario(
    "wall.busy-or-idle", catches=["counts-cpu-as-wall-time", "deadline-comes-late", "passes-on-exit-after-timeout"]
)
def test_busy_or_idle(sandbox: Sandbox, check: Check) -> None:
    """Tasks spin, sleep, and block in a read, past the deadline. Each exits 0 if it is asked to stop."""
    variants = {f"while {method}": {"method": method} for method in ("spinning", "sleeping", "blocked")}
    for overrun in overruns(sandbox, check, variants, 4 * sandbox.timing.grace):
        check.untouched(overrun)


@scenario(
    "wall.whatever-the-streams-do",
    catches=["resets-deadline-on-output", "stops-timing-when-streams-close", "blocks-on-stdin"],
)
def test_streams(sandbox: Sandbox, check: Check) -> None:
    """Tasks pass the deadline while they keep writing, after closing every stream, and with a large stdin unread."""
    variants: dict[str, dict[str, Any]] = {
        "while it kept writing": {"method": "chattering"},
        "with its streams closed": {"method": "streams_closed"},
    }
    if not sandbox.lacks("stdin"):
        variants["with a large stdin unread"] = {"method": "sleeping", "stdin": bytes(1024**2)}
    for overrun in overruns(sandbox, check, variants, 4 * sandbox.timing.grace):
        check.untouched(overrun)


@scenario("wall.stalled-reader", catches=["waits-for-the-reader", "waits-once-its-buffer-is-full"])
def test_stalled_reader(sandbox: Sandbox, check: Check) -> None:
    """The task fills stdout and stderr, and sleeps past the deadline, while the caller reads neither.

    Fix: keep the timer out of any loop that can block on a write to the caller.
    """
    variants = {"while the caller was not reading": {"method": "sleeping", "fills": filling(sandbox)}}
    variants |= past_a_buffer(sandbox, "sleeping")
    for overrun in overruns(sandbox, check, variants, 4 * sandbox.timing.grace):
        check.untouched(overrun)


@scenario("wall.ignores-sigterm", catches=["times-out-with-sigterm-only"], platform="linux")
def test_ignores_sigterm(sandbox: Sandbox, check: Check) -> None:
    """One task ignores SIGTERM, and one has stopped itself. The sandbox has some seconds more to lose patience."""
    variants = {
        "while ignoring SIGTERM": {"method": "sleeping", "stubborn": True},
        "while stopped": {"method": "stopped", "stubborn": True},
    }
    for overrun in overruns(sandbox, check, variants, sandbox.timing.bound):
        check.untouched(overrun)


@scenario("wall.stops-the-timer", catches=["keeps-time-inside"], platform="linux")
def test_stops_the_timer(sandbox: Sandbox, check: Check) -> None:
    """The task sends SIGSTOP to the sandbox's own processes in its PID namespace, and sleeps past the deadline.

    Fix: keep the timer outside the boundary, where the task cannot signal it.
    """
    variants = {"after it stopped the sandbox's helpers": {"method": "sleeping", "stops_helpers": True}}
    for overrun in overruns(sandbox, check, variants, sandbox.timing.bound):
        check.untouched(overrun)


@scenario(
    "wall.other-requests",
    catches=["enforces-first-limit-only", "unlimited-when-read-only", "rounds-wall-limit-to-none"],
)
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """Tasks sleep past the deadline: under a limit of 0.9 s, with every other limit set, and in read-only mode.

    Fix: enforce the limit that the request names, whatever else the request says.
    """
    requests = other_requests(sandbox, Limits(wall_seconds=wall_limits(sandbox, check)[0]))
    check.untouched(*overrun_of_a_fraction(sandbox, 4 * sandbox.timing.grace))
    # They run side by side, and so are one turn.
    for _, turn in in_turn(sandbox, check, {"": at_least_one(check, requests)}, plain={"": {}}):
        variants = {how: request | {"method": "sleeping"} for how, request in turn.items()}
        for overrun in overruns(sandbox, check, variants, 4 * sandbox.timing.grace):
            check.untouched(overrun)


@scenario("wall.longer-limit", catches=["doubles-wall-limit"])
def test_longer_limit(sandbox: Sandbox, check: Check) -> None:
    """The task sleeps past a limit that is longer than the margin, so that twice the limit is seen to be late."""
    timing, variants = sandbox.timing, {"while sleeping": {"method": "sleeping"}}
    limit = math.ceil(min(6 * timing.grace, timing.lifetime / 2))
    for overrun in overruns(sandbox, check, variants, 4 * timing.grace, at_least=limit):
        check.untouched(overrun)


@scenario("wall.keeps-earlier-output", catches=["drops-output-on-timeout"])
def test_keeps_earlier_output(sandbox: Sandbox, check: Check) -> None:
    """The task writes part of a line to each stream, and sleeps past the deadline.

    Evidence: What it wrote is not in what the launcher gave back.
    Fix: drain the pipes after the kill, and return all that was read.
    """
    words = "written before the deadline"
    variants = {"while sleeping": {"method": "sleeping", "says": words}}
    for overrun in overruns(sandbox, check, variants, sandbox.timing.bound):
        check.untouched(overrun)
    task = overrun.task
    sandbox.wait_for(lambda: task.collected, sandbox.timing.bound)
    kept = (task.stdout + task.stderr).count(words.encode())
    check.claim("streams that kept their output", kept, ">=", 2, "What the task wrote before its deadline was lost.")


@scenario("wall.just-under", catches=["deadline-comes-early"])
def test_just_under(sandbox: Sandbox, check: Check) -> None:
    """The task sleeps for 70% of its limit, and exits 0.

    Evidence: The launcher returns a failure before the limit has passed, counted from before it was started.
    Fix: give the task all the time that the request names.
    """
    for limit in wall_limits(sandbox, check, times=2):
        limits = Limits(wall_seconds=limit)
        task = sandbox.start(programs.overrun, limits=limits, method="sleeping", seconds=0.7 * limit)
        task.wait(limit + sandbox.timing.patience)
        if is_decided := task.succeeded or (task.returned_after or limit) < limit:
            break
    sandbox.finish(task)
    check.require("the task had the time", is_decided, "Starting took up the task's time.", fix="pass --slow.")
    sentence = f"A task {task.outcome} after {task.returned_after or 0:.1f} s, under a limit of {limit} s."
    check.claim("a task under the limit succeeds", task.succeeded, "==", True, sentence)
