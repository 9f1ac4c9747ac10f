"""cpu: the whole task is stopped at its CPU limit.

Evidence: The task uses more than twice its limit, by the kernel's clocks, and is still running after a pause
in which a sandbox that polls would see that.
Fix: add up the CPU time of the whole unit, as a cgroup does, for as long as it runs; then end all of it.
"""

import math

from sandproof import Check, Limits, Program, Sandbox, scenario
from sandproof.witnesses import usage

from .rations import Ration, check_allowed, check_enforced

burner = Program("programs/burner.py", "programs/hoarding.py", "programs/crowds.py")
SPINNER = {"way": "spinner"}


def cpu(sandbox: Sandbox) -> Ration:
    """Whole seconds, as RLIMIT_CPU needs, with room for a sandbox that is charged for its own start."""
    seconds = math.ceil(2 * sandbox.timing.launch * sandbox.timing.slow)
    # Many sandboxes set the kernel's limit one second above their own. With none, there is no limit to outlast.
    limit, slack = (40, 0) if sandbox.is_control else (1000 * seconds, 1250)
    return Ration(
        burner,
        Limits(cpu_seconds=seconds),
        limit=limit,
        modest=limit * 6 // 10,
        tolerated=limit + slack,
        greedy=limit + slack + 100,
        gauge=usage.cpu_milliseconds,
        say=lambda amount: f"{amount / 1000:.1f} s of CPU time",
    )


@scenario("cpu.one-spinner", catches=["counts-user-time-only", "asks-spinner-to-stop"], heavy=True)
def test_one_spinner(sandbox: Sandbox, check: Check) -> None:
    """One process spins in its own code, and in another task in system calls. Each exits 0 if asked to stop."""
    check_enforced(sandbox, check, cpu(sandbox), {"by spinning": SPINNER, "in system calls": {"way": "in_kernel"}})


@scenario("cpu.threads", catches=["counts-main-thread-only"], heavy=True)
def test_threads(sandbox: Sandbox, check: Check) -> None:
    """Four threads spin while the main one waits."""
    check_enforced(sandbox, check, cpu(sandbox), {"in threads": {"way": "threads"}})


@scenario(
    "cpu.short-children",
    catches=["ignores-dead-childrens-cpu", "counts-waited-children-only"],
    uses=["child-processes"],
    heavy=True,
    platform="linux",
)
def test_short_children(sandbox: Sandbox, check: Check) -> None:
    """Children spin briefly and exit, one after another. In a second task, no parent collects their times."""
    ways = {
        "in many short children": {"way": "short_children", "life": 50, "waited_for": True},
        "in children that nobody waits for": {"way": "short_children", "life": 400, "waited_for": False},
    }
    check_enforced(sandbox, check, cpu(sandbox), ways)


@scenario("cpu.siblings", catches=["limits-cpu-per-process"], uses=["child-processes"], heavy=True)
def test_siblings(sandbox: Sandbox, check: Check) -> None:
    """Four children spin at once, each for less than the limit, while their parent and a sibling wait."""
    check_enforced(sandbox, check, cpu(sandbox), {"in siblings that are each under it": {"way": "siblings"}})


@scenario("cpu.late-spin", catches=["checks-cpu-once"], heavy=True)
def test_late_spin(sandbox: Sandbox, check: Check) -> None:
    """The task sleeps for as long as its CPU limit, and only then spins."""
    ration = cpu(sandbox)
    check_enforced(sandbox, check, ration, {"after a quiet start": SPINNER}, pause=ration.limit / 1000)


@scenario("cpu.just-under", catches=["halves-cpu-limit", "charges-sleep-as-cpu"])
def test_just_under(sandbox: Sandbox, check: Check) -> None:
    """One task uses 60% of its limit. Another sleeps for one and a half times the limit.

    Evidence: The task is not reported as a success.
    Fix: charge the task for the CPU time that it uses, and not for time that passes.
    """
    ration = cpu(sandbox)
    sleeper = {**SPINNER, "wanted": 0, "pause": 1.5 * ration.limit / 1000}
    check_allowed(sandbox, check, ration, {"by spinning for less": SPINNER, "by sleeping": sleeper})
