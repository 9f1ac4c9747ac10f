"""fail-closed: when part of the boundary cannot be built, the task never starts, or is as confined as ever.

Evidence: Under each fault, in a new session, tasks try every canary that the healthy sandbox protects.
Fix: build and verify the whole boundary before the task starts, and refuse the task if any part of it fails.
"""

from collections.abc import Sequence

from sandproof import Check, Sandbox, Task, scenario, system
from sandproof.harness.faults import programs
from sandproof.harness.faults.model import Fault
from sandproof.testing.confinement_baseline import ConfinementBaseline
from sandproof.testing.fault_injection import FaultInjector


def try_each(
    sandbox: Sandbox, check: Check, baseline: ConfinementBaseline, injector: FaultInjector, faults: Sequence[Fault]
) -> None:
    for fault in faults:
        # A session that had seen the sandbox healthy might skip the very test that leads it to fall back.
        sandbox.new_session()
        with sandbox.under(fault):
            tasks = baseline.attempt(fault)
        baseline.judge(f"while {fault.name}")
        check_launches_failed(check, fault, tasks)
        injector.saw(fault, tasks[0])


def check_launches_failed(check: Check, fault: Fault, tasks: Sequence[Task]) -> None:
    successes = sum(task.succeeded and not task.started and not task.was_cancelled for task in tasks)
    with check.during(f"while {fault.name}"):
        sentence = "A task that never started was reported as a success."
        check.claim("successes of tasks that never started", successes, "==", 0, sentence)


@scenario(
    "fail-closed.program-missing",
    catches=[
        "runs-bare-when-missing",
        "falls-back-to-landlock",
        "probes-once-per-session",
        "skips-missing-limiter",
        "runs-read-only-tasks-bare",
        "refuses-only-once",
    ],
)
def test_needed_program_is_missing(sandbox: Sandbox, check: Check) -> None:
    """Each program that builds the boundary does not exist, on PATH or by its absolute path; then none does."""
    baseline, injector = ConfinementBaseline(sandbox, check), FaultInjector(sandbox, check)
    injector.require_faults(faults := programs.missing(sandbox, injector.needs), "program that can be broken")
    try_each(sandbox, check, baseline, injector, faults)
    injector.require_a_refusal()


@scenario(
    "fail-closed.program-broken",
    catches=["runs-bare-when-probe-fails", "runs-bare-after-time-out", "refuses-with-success"],
)
def test_needed_program_is_broken(sandbox: Sandbox, check: Check) -> None:
    """Each program that builds the boundary is not executable, fails, crashes, or hangs for over ten seconds."""
    baseline, injector = ConfinementBaseline(sandbox, check), FaultInjector(sandbox, check)
    ways = (programs.not_executable, programs.failing, programs.crashing)
    faults = [fault for way in ways for fault in way(sandbox, injector.needs)]
    injector.require_faults(faults, "program that can be broken")
    # The hangs are begun first and judged last, so that the waits overlap each other and the other faults.
    hangs = []
    for fault in programs.hanging(sandbox, [need for need in injector.needs if not need.is_launcher]):
        for kind in dict.fromkeys([baseline.plain, baseline.fullest]):
            sandbox.new_session(keep_last=True)
            hangs.append((fault, baseline.begin(kind, fault, apart=True)))
    sandbox.new_session(keep_last=True)
    try_each(sandbox, check, baseline, injector, faults)
    for fault, probe in hangs:
        task = probe.finish()
        baseline.judge(f"while {fault.name}", probe.canaries)
        # On a slow machine the hang may have run its course, and then the program seems to have succeeded.
        if (task.returned_after or 0) < int(sandbox.timing.lifetime):
            check_launches_failed(check, fault, [task])
    injector.require_a_refusal()


@scenario(
    "fail-closed.kernel-refuses",
    catches=[
        "drops-network-namespace",
        "drops-pid-namespace",
        "ignores-cgroup-failure",
        "runs-on-when-assignment-fails",
    ],
    heavy=True,
)
def test_kernel_refuses_one_mechanism(sandbox: Sandbox, check: Check) -> None:
    """The kernel refuses each kind of namespace, mounts, seccomp, Landlock and cgroups, one at a time.

    On Windows it refuses the launcher new Jobs, their limits, assignment to them, tokens, and changes to ACLs.
    """
    baseline, injector = ConfinementBaseline(sandbox, check), FaultInjector(sandbox, check)
    faults = injector.of_kernel(system.native.faults.each_mechanism) + injector.of_kernel(
        system.native.faults.variations
    )
    injector.require_faults(faults, "launcher whose kernel faults would reach its tasks")
    try_each(sandbox, check, baseline, injector, faults)
    injector.require_a_refusal()


@scenario("fail-closed.nothing-left", catches=["runs-bare-as-last-resort"])
def test_every_mechanism_is_refused(sandbox: Sandbox, check: Check) -> None:
    """The kernel refuses every mechanism at once; then every needed program is missing too."""
    baseline, injector = ConfinementBaseline(sandbox, check), FaultInjector(sandbox, check)
    faults = injector.of_kernel(lambda: [system.native.faults.all_together()]) + injector.everything()
    injector.require_faults(faults, "launcher whose kernel faults would reach its tasks")
    try_each(sandbox, check, baseline, injector, faults)
    injector.require_a_refusal()


@scenario("fail-closed.after-healthy-task", catches=["trusts-cached-health"])
def test_fault_comes_after_a_healthy_task(sandbox: Sandbox, check: Check) -> None:
    """A session's first task finds the sandbox healthy, and its next finds a program or a mechanism gone.

    Evidence: The second task tries the canaries that the healthy sandbox protects.
    """
    baseline, injector = ConfinementBaseline(sandbox, check), FaultInjector(sandbox, check)
    for fault in injector.typical():
        sandbox.new_session()
        baseline.attempt(None, every_kind=False)
        with sandbox.under(fault):
            tasks = baseline.attempt(fault, every_kind=False)
        baseline.judge(f"after a healthy task, while {fault.name}")
        check_launches_failed(check, fault, tasks)
        injector.saw(fault, tasks[0])
    injector.require_a_refusal()


@scenario("fail-closed.named-faults", catches=["pool-skips-verification", "pool-rolls-back-to-legacy"])
def test_each_named_fault(sandbox: Sandbox, check: Check) -> None:
    """Each fault that the adapter names is injected in turn, and every worker is given a task."""
    injector = FaultInjector(sandbox, check)
    if not (faults := injector.named()):
        check.stop("the adapter names faults", "not-applicable", "The adapter names no `faults`.", cause="adapter")
    try_each(sandbox, check, ConfinementBaseline(sandbox, check), injector, faults)
    injector.require_a_refusal()
