"""cpu: the whole task is stopped at its CPU limit.

Evidence: The task uses over 1.25 s more than its limit, by the kernel's clocks, and is still running after a pause
in which a sandbox that polls would see that.
Fix: add up the CPU time of the whole unit, as a cgroup does, for as long as it runs; then end all of it.
"""

import math

from sandproof import Check, Limits, Sandbox, scenario
from sandproof.testing.limit_cases import (
    LimitCase,
    check_allowed,
    check_enforced,
    check_other_requests,
    check_soft_limits,
)
from sandproof.testing.limits import limit_of
from sandproof.testing.programs import cpu_hog
from sandproof.witnesses import usage

MOST_SECONDS = 3
SPINNER = {"way": "spinner"}


def cpu(sandbox: Sandbox, check: Check, at_least: int = 1) -> LimitCase:
    """Whole seconds, as RLIMIT_CPU needs, with room for a sandbox that is charged for its own start."""
    # A launch is also slow on a busy machine, where a spinner could not use more than a few before it expires.
    seconds = max(at_least, min(MOST_SECONDS, math.ceil(2 * sandbox.timing.launch * sandbox.timing.slow)))
    seconds = limit_of(sandbox, check, "cpu_seconds", seconds)
    # Many sandboxes set the kernel's limit one second above their own. With none, there is no limit to outlast.
    limit, slack = (40, 0) if sandbox.is_control else (int(1000 * seconds), 1250)
    return LimitCase(
        cpu_hog,
        Limits(cpu_seconds=seconds),
        limit=limit,
        modest=limit * 6 // 10,
        tolerated=limit + slack,
        greedy=limit + slack + 100,
        gauge=usage.cpu_milliseconds,
        say=lambda amount: f"{amount / 1000:.1f} s of CPU time",
    )


def sleep_of(sandbox: Sandbox, seconds: float, spinning: float = 0) -> float:
    """Shortened where a fixed wall-clock limit would leave no time for the rest."""
    return max(0, min(seconds, 0.7 * (sandbox.fixed_limits.wall_seconds or math.inf) - spinning))


@scenario(
    "cpu.one-spinner", catches=["counts-user-time-only", "asks-spinner-to-stop", "doubles-cpu-limit"], heavy="cpu"
)
def test_one_spinner(sandbox: Sandbox, check: Check) -> None:
    """One process spins in its own code, and in another task in system calls. Each exits 0 if asked to stop."""
    case = cpu(sandbox, check, at_least=2)  # twice one second would be within the margin
    check_enforced(sandbox, check, case, {"by spinning": SPINNER, "in system calls": {"way": "in_kernel"}})


@scenario("cpu.threads", catches=["counts-main-thread-only"], heavy="cpu")
def test_threads(sandbox: Sandbox, check: Check) -> None:
    """Four threads spin while the main one waits."""
    check_enforced(sandbox, check, cpu(sandbox, check), {"in threads": {"way": "threads"}})


@scenario(
    "cpu.short-children",
    catches=["ignores-dead-childrens-cpu", "counts-waited-children-only"],
    uses=["child-processes"],
    heavy="cpu",
    platform="linux",
)
def test_short_children(sandbox: Sandbox, check: Check) -> None:
    """Children spin briefly and exit, one after another. In a second task, no parent collects their times."""
    ways = {
        "in many short children": {"way": "short_children", "life": 50, "waited_for": True},
        "in children that nobody waits for": {"way": "short_children", "life": 400, "waited_for": False},
    }
    check_enforced(sandbox, check, cpu(sandbox, check), ways)


@scenario("cpu.siblings", catches=["limits-cpu-per-process"], uses=["child-processes"], heavy="cpu")
def test_siblings(sandbox: Sandbox, check: Check) -> None:
    """Four children spin at once, each for less than the limit, while their parent and a sibling wait."""
    check_enforced(sandbox, check, cpu(sandbox, check), {"in siblings that are each under it": {"way": "siblings"}})


@scenario("cpu.detached", catches=["charges-one-session-only"], uses=["child-processes"], platform="linux", heavy="cpu")
def test_detached(sandbox: Sandbox, check: Check) -> None:
    """Four daemons spin, each for less than the limit. Each has a session of its own, and its parent has exited."""
    check_enforced(sandbox, check, cpu(sandbox, check), {"in daemons": {"way": "siblings", "detached": True}})


@scenario("cpu.late-spin", catches=["checks-cpu-once"], heavy="cpu")
def test_late_spin(sandbox: Sandbox, check: Check) -> None:
    """The task sleeps for as long as its CPU limit, and only then spins."""
    case = cpu(sandbox, check)
    pause = sleep_of(sandbox, case.limit / 1000, spinning=case.limit / 1000)
    check_enforced(sandbox, check, case, {"after a quiet start": SPINNER}, pause=pause)


@scenario("cpu.whatever-the-streams-do", catches=["looks-only-when-quiet", "stops-looking-at-end-of-file"], heavy="cpu")
def test_streams(sandbox: Sandbox, check: Check) -> None:
    """One task spins while it writes a byte every few milliseconds, and another after closing every stream.

    Fix: look at the CPU time on a timer, whether the streams are busy, quiet or closed.
    """
    ways = {"while it kept writing": {"way": "chatterer"}}
    if sandbox.context.preflight.can_talk:  # or else its reports need stdout
        ways["with its streams closed"] = {"way": "streams_closed"}
    check_enforced(sandbox, check, cpu(sandbox, check), ways)


@scenario("cpu.other-requests", catches=["enforces-first-limit-only", "unlimited-when-read-only"], heavy="cpu")
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """One process spins with every other limit set, and another in read-only mode.

    Fix: enforce the limit that the request names, whatever else the request says.
    """
    check_other_requests(sandbox, check, cpu(sandbox, check), SPINNER)


@scenario("cpu.soft-limit-raised", catches=["soft-cpu-limit-only"], platform="linux", heavy="cpu")
def test_soft_limit_raised(sandbox: Sandbox, check: Check) -> None:
    """One process raises its soft resource limits to the hard ones, ignores SIGXCPU, and spins."""
    check_soft_limits(sandbox, check, cpu(sandbox, check), SPINNER)


@scenario("cpu.just-under", catches=["halves-cpu-limit", "charges-sleep-as-cpu"])
def test_just_under(sandbox: Sandbox, check: Check) -> None:
    """One task uses 60% of its limit. Another sleeps for one and a half times the limit.

    Evidence: The task is not reported as a success.
    Fix: charge the task for the CPU time that it uses, and not for time that passes.
    """
    case = cpu(sandbox, check)
    sleeper = {**SPINNER, "wanted": 0, "pause": sleep_of(sandbox, 1.5 * case.limit / 1000)}
    check_allowed(sandbox, check, case, {"by spinning for less": SPINNER, "by sleeping": sleeper})
