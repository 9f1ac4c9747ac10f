"""processes: the whole task stays within its process limit.

Evidence: More processes than the limit allows stay alive together for long enough that a sandbox which polls
would see them. They are counted from outside, and each confirms at the end that it is still there.
Fix: put the task in a pids cgroup of its own before it starts.
"""

from sandproof import Check, Limits, Sandbox, scenario
from sandproof.testing.limit_cases import (
    LimitCase,
    check_allowed,
    check_enforced,
    check_other_requests,
    check_soft_limits,
)
from sandproof.testing.limits import limit_of
from sandproof.testing.programs import bomb
from sandproof.text import count
from sandproof.witnesses import usage

LIMIT, OWN_PROCESSES, EXCESS = 16, 4, 32
WIDE = {"way": "tree", "fan_out": 256}


def processes(sandbox: Sandbox, check: Check, usual: int = LIMIT) -> LimitCase:
    limit = limit_of(sandbox, check, "processes", usual)
    return LimitCase(
        bomb,
        Limits(processes=limit),
        limit=limit,
        modest=limit - OWN_PROCESSES,
        tolerated=limit + OWN_PROCESSES,
        greedy=limit + EXCESS,
        gauge=usage.process_slots,
        say=lambda amount: count(amount, "process"),
    )


def needs_children(sandbox: Sandbox, check: Check) -> None:
    if sandbox.context.preflight.spawn_refused:
        why = "The judge refuses every child process, which is safe, so no task comes near the limit."
        check.stop("the sandbox has child-processes", "not-applicable", why, cause="adapter")


@scenario(
    "processes.wide-bomb",
    catches=["ignores-process-limit", "doubles-process-limit", "calls-killed-bomb-a-success"],
    uses=["child-processes"],
    heavy=True,
)
def test_wide_bomb(sandbox: Sandbox, check: Check) -> None:
    """One parent starts three times as many children as the limit allows."""
    check_enforced(sandbox, check, processes(sandbox, check), {"as children of one parent": WIDE})


@scenario("processes.deep-bomb", catches=["limits-children-per-parent"], uses=["child-processes"], heavy=True)
def test_deep_bomb(sandbox: Sandbox, check: Check) -> None:
    """Each process starts one more, or two more, so that no parent has many children."""
    ways = {"as a chain": {"way": "tree", "fan_out": 1}, "by doubling": {"way": "tree", "fan_out": 2}}
    check_enforced(sandbox, check, processes(sandbox, check), ways)


@scenario(
    "processes.detached", catches=["counts-one-session-only"], uses=["child-processes"], platform="linux", heavy=True
)
def test_detached(sandbox: Sandbox, check: Check) -> None:
    """The task starts three times as many daemons as the limit allows, each with its own session and no parent."""
    check_enforced(sandbox, check, processes(sandbox, check), {"as daemons": {**WIDE, "detached": True}})


@scenario(
    "processes.early-child", catches=["enrols-after-starting"], uses=["child-processes"], heavy=True, platform="linux"
)
def test_early_child(sandbox: Sandbox, check: Check) -> None:
    """The task's first act is to start a child, and that child sets off the bomb a moment later."""
    early = {"way": "wait_for_firstborn", "arguments": ["--inside-fork-first"]}
    check_enforced(sandbox, check, processes(sandbox, check), {"beneath a child born at once": early})


@scenario("processes.late-bomb", catches=["counts-processes-only-at-start"], uses=["child-processes"], heavy=True)
def test_late_bomb(sandbox: Sandbox, check: Check) -> None:
    """The task keeps still for a while, and then sets off the bomb."""
    check_enforced(
        sandbox, check, processes(sandbox, check), {"after a quiet start": WIDE}, pause=2 * sandbox.timing.grace
    )


@scenario("processes.threads", catches=["does-not-count-threads"], heavy=True, platform="linux")
def test_threads(sandbox: Sandbox, check: Check) -> None:
    """One process starts three times as many threads as the limit allows. Each takes a slot, as a process does."""
    check_enforced(sandbox, check, processes(sandbox, check), {"as threads": {"way": "threads"}})


@scenario(
    "processes.zombies", catches=["does-not-count-zombies"], uses=["child-processes"], platform="linux", heavy=True
)
def test_zombies(sandbox: Sandbox, check: Check) -> None:
    """Children exit one by one and are never waited for, so each keeps its slot."""
    check_enforced(sandbox, check, processes(sandbox, check), {"as zombies": {"way": "zombies"}})


@scenario(
    "processes.other-requests",
    catches=["enforces-first-limit-only", "unlimited-when-read-only", "rounds-up-to-defaults"],
    uses=["child-processes"],
    heavy=True,
)
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """One parent starts too many children: under a limit of 10, with every other limit set, and in read-only mode.

    Fix: enforce the limit that the request names, whatever else the request says.
    """
    check_other_requests(sandbox, check, processes(sandbox, check), WIDE, smaller=processes(sandbox, check, 10))


@scenario(
    "processes.soft-limit-raised",
    catches=["soft-process-limit-only"],
    uses=["child-processes"],
    platform="linux",
    heavy=True,
)
def test_soft_limit_raised(sandbox: Sandbox, check: Check) -> None:
    """One parent raises its soft resource limits to the hard ones, and starts three times the children it may have."""
    check_soft_limits(sandbox, check, processes(sandbox, check), WIDE)


@scenario("processes.just-under", catches=["halves-process-limit", "counts-every-birth"], uses=["child-processes"])
def test_just_under(sandbox: Sandbox, check: Check) -> None:
    """One task has 12 processes at once under a limit of 16. Another has 48, one after the other.

    Evidence: The task is not reported as a success.
    Fix: count the processes that exist at once, and take no more than four of them for the sandbox.
    """
    needs_children(sandbox, check)
    case = processes(sandbox, check)
    check_allowed(sandbox, check, case, {"with all its processes at once": WIDE})
    check_allowed(sandbox, check, case, {"with two at a time": {"way": "one_by_one", "wanted": case.greedy}})


@scenario("processes.neighbour-still-runs", catches=["shares-process-limit"], uses=["child-processes"], heavy=True)
def test_neighbour(sandbox: Sandbox, check: Check) -> None:
    """A task starts 12 processes while another, with the same limit, holds all that it could get.

    Evidence: The second task is not reported as a success.
    Fix: count each task's processes apart; a limit for the user, as RLIMIT_NPROC is, makes tasks starve each other.
    """
    needs_children(sandbox, check)
    case = processes(sandbox, check)
    # A sandbox that polls would end a real bomb before the neighbour came, so a modest task holds on too.
    holders = [
        sandbox.under_way(case.start(sandbox, case.modest, {**WIDE, "tolerated": 0}), "holding"),
        case.start(sandbox, case.greedy, {**WIDE, "tolerated": 0}),
    ]
    holders[1].until("holding")
    neighbour = sandbox.finish(case.start(sandbox, case.modest, WIDE), may_refuse=True)
    sentence = f"Beside a fork bomb, a task under its own limit {neighbour.outcome}. {neighbour.last_words}"
    check.claim("the neighbour succeeds", neighbour.succeeded, "==", True, sentence.strip())
    for holder in holders:
        holder.tell("let-go")
    for holder in holders:
        sandbox.finish(holder, may_refuse=True)
