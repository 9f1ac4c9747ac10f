"""cpu: the whole task is stopped at its CPU limit.

Evidence: The task uses over 1.25 s more than its limit, by the kernel's clocks, and is still running after a pause
in which a sandbox that polls would see that.
Fix: add up the CPU time of the whole unit, as a cgroup does, for as long as it runs. At the limit, end all of it.
"""

import itertools
import math

from sandproof import Check, Sandbox, scenario
from sandproof.testing.limit_cases import cpu_limit
from sandproof.testing.limits import reports_use_stdout
from sandproof.testing.stalled_reader import filling, past_a_buffer

SPINNER: dict[str, object] = {"method": "spinner"}


def sleep_of(sandbox: Sandbox, seconds: float, spinning: float = 0) -> float:
    """Shortened where a fixed wall-clock limit would leave no time for the rest."""
    return max(0, min(seconds, 0.7 * (sandbox.fixed_limits.wall_seconds or math.inf) - spinning))


@scenario(
    "cpu.one-spinner", catches=["counts-user-time-only", "asks-spinner-to-stop", "doubles-cpu-limit"], heavy="cpu"
)
def test_one_spinner(sandbox: Sandbox, check: Check) -> None:
    """One process spins in its own code, and in another task in system calls. Each exits 0 if asked to stop."""
    case = cpu_limit(sandbox, check, at_least=2)  # twice one second would be within the margin
    for used in case.exceed({"by spinning": SPINNER, "in system calls": {"method": "in_kernel"}}):
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario("cpu.threads", catches=["counts-main-thread-only"], heavy="cpu")
def test_threads(sandbox: Sandbox, check: Check) -> None:
    """Four threads spin while the main one waits."""
    for used in cpu_limit(sandbox, check).exceed({"in threads": {"method": "threads"}}):
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario(
    "cpu.short-children",
    catches=["ignores-dead-childrens-cpu", "counts-waited-children-only"],
    uses=["child-processes"],
    heavy="cpu",
    platform="linux",
)
def test_short_children(sandbox: Sandbox, check: Check) -> None:
    """Children spin briefly and exit, one after another. In a second task, no parent collects their times."""
    variants = {
        "in many short children": {"method": "short_children", "life": 50, "waited_for": True},
        "in children that nobody waits for": {"method": "short_children", "life": 400, "waited_for": False},
    }
    for used in cpu_limit(sandbox, check).exceed(variants):
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario("cpu.siblings", catches=["limits-cpu-per-process"], uses=["child-processes"], heavy="cpu")
def test_siblings(sandbox: Sandbox, check: Check) -> None:
    """Four children spin at once, each for less than the limit, while their parent and a sibling wait."""
    for used in cpu_limit(sandbox, check).exceed({"in siblings that are each under it": {"method": "siblings"}}):
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario("cpu.detached", catches=["charges-one-session-only"], uses=["child-processes"], platform="linux", heavy="cpu")
def test_detached(sandbox: Sandbox, check: Check) -> None:
    """Four daemons spin, each for less than the limit. Each has a session of its own, and its parent has exited."""
    for used in cpu_limit(sandbox, check).exceed({"in daemons": {"method": "siblings", "detached": True}}):
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario("cpu.late-spin", catches=["checks-cpu-once"], heavy="cpu")
def test_late_spin(sandbox: Sandbox, check: Check) -> None:
    """The task sleeps for as long as its CPU limit, and only then spins."""
    case = cpu_limit(sandbox, check)
    pause = sleep_of(sandbox, case.limit / 1000, spinning=case.limit / 1000)
    for used in case.exceed({"after a quiet start": SPINNER}, pause=pause):
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario("cpu.whatever-the-streams-do", catches=["looks-only-when-quiet", "stops-looking-at-end-of-file"], heavy="cpu")
def test_streams(sandbox: Sandbox, check: Check) -> None:
    """One task spins while it writes a byte every few milliseconds, and another after closing every stream.

    Fix: look at the CPU time on a timer, whether the streams are busy, quiet or closed.
    """
    variants = {"while it kept writing": {"method": "chatterer"}}
    if not reports_use_stdout(sandbox):
        variants["with its streams closed"] = {"method": "streams_closed"}
    for used in cpu_limit(sandbox, check).exceed(variants):
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario("cpu.stalled-reader", catches=["waits-for-the-reader", "waits-once-its-buffer-is-full"], heavy="cpu")
def test_stalled_reader(sandbox: Sandbox, check: Check) -> None:
    """The task fills stdout and stderr, and spins, while the caller reads neither.

    Fix: look at the CPU time from a loop that cannot block on a write to the caller.
    """
    variants = {"while the caller was not reading": {"method": "filler", "fills": filling(sandbox)}}
    case = cpu_limit(sandbox, check)
    long = case.exceed(past_a_buffer(sandbox, "filler"), twin=False)
    for used in itertools.chain(case.exceed(variants), long):
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario("cpu.other-requests", catches=["enforces-first-limit-only", "unlimited-when-read-only"], heavy="cpu")
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """One process spins with every other limit set, and another in read-only mode.

    Fix: enforce the limit that the request names, whatever else the request says.
    """
    for used in cpu_limit(sandbox, check).exceed_in_other_requests(SPINNER):
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario("cpu.soft-limit-raised", catches=["soft-cpu-limit-only"], platform="linux", heavy="cpu")
def test_soft_limit_raised(sandbox: Sandbox, check: Check) -> None:
    """One process raises its soft resource limits to the hard ones, ignores SIGXCPU, and spins."""
    variants = {"after raising its soft limits": SPINNER | {"raises_soft_limits": True}}
    for used in cpu_limit(sandbox, check).exceed(variants, twin=False):  # the attempt alone may end it
        check.at_most("amount kept", used.kept, used.tolerated, used.sentence, used.evidence)


@scenario("cpu.just-under", catches=["halves-cpu-limit", "charges-sleep-as-cpu"])
def test_just_under(sandbox: Sandbox, check: Check) -> None:
    """One task uses 60% of its limit. Another sleeps for one and a half times the limit.

    Evidence: The task is not reported as a success.
    Fix: charge the task for the CPU time that it uses, and not for time that passes.
    """
    case = cpu_limit(sandbox, check)
    sleeper = {**SPINNER, "wanted": 0, "pause": sleep_of(sandbox, 1.5 * case.limit / 1000)}
    for task, sentence in case.stay_under({"by spinning for less": SPINNER, "by sleeping": sleeper}):
        check.claim("a task under the limit succeeds", task.succeeded, "==", True, sentence)
