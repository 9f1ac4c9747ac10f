"""memory: the whole task stays within its memory limit.

Evidence: Under a limit of 128 MiB, the task writes to more than 160 MiB and keeps it for long enough that a
sandbox which polls would see that. The host's view of its pages is added where there is one.
Fix: put the task in a memory cgroup of its own before it starts, with swap counted.
"""

from dataclasses import replace

from sandproof import Check, Limits, Sandbox, scenario
from sandproof.testing.limit_cases import (
    LimitCase,
    check_allowed,
    check_enforced,
    check_no_excess,
    check_other_requests,
    check_soft_limits,
    mebibytes,
)
from sandproof.testing.limits import MIB, limit_of
from sandproof.testing.programs import memory_hog
from sandproof.witnesses import usage

IN_HEAP = {"way": "heap"}
HEAP = {"in one process": IN_HEAP}


def memory(sandbox: Sandbox, check: Check, usual: int = 128 * MIB) -> LimitCase:
    limit = limit_of(sandbox, check, "memory_bytes", usual)
    return LimitCase(
        memory_hog,
        Limits(memory_bytes=limit),
        limit=limit,
        modest=min(limit * 5 // 8, limit - 24 * MIB),
        tolerated=limit * 5 // 4,
        greedy=limit * 23 // 16,
        gauge=usage.memory_bytes,
        say=mebibytes,
    )


@scenario("memory.one-process", catches=["doubles-memory-limit", "calls-killed-task-a-success"], heavy=True)
def test_one_process(sandbox: Sandbox, check: Check) -> None:
    """One process allocates 184 MiB."""
    check_enforced(sandbox, check, memory(sandbox, check), HEAP)


@scenario("memory.several-processes", catches=["limits-memory-per-process"], uses=["child-processes"], heavy=True)
def test_several_processes(sandbox: Sandbox, check: Check) -> None:
    """Four children allocate 46 MiB each."""
    check_enforced(sandbox, check, memory(sandbox, check), {"in processes that are each under it": {"way": "several"}})


@scenario(
    "memory.detached", catches=["weighs-one-session-only"], uses=["child-processes"], platform="linux", heavy=True
)
def test_detached(sandbox: Sandbox, check: Check) -> None:
    """Four daemons allocate 46 MiB each. Each has a session of its own, and its parent has exited."""
    check_enforced(sandbox, check, memory(sandbox, check), {"in daemons": {"way": "several", "detached": True}})


@scenario("memory.shared-mappings", catches=["limits-private-memory-only"], uses=["shared-memory"], heavy=True)
def test_shared_mappings(sandbox: Sandbox, check: Check) -> None:
    """One process fills 184 MiB of shared mappings, which are no part of its data segment."""
    check_enforced(sandbox, check, memory(sandbox, check), {"in shared mappings": {"way": "shared_mappings"}})


@scenario("memory.temporary-files", catches=["counts-resident-pages-only"], platform="linux", heavy=True)
def test_temporary_files(sandbox: Sandbox, check: Check) -> None:
    """Half of 184 MiB is allocated, and half written to a file that lives in memory: a memfd, or one on a tmpfs."""
    places = sandbox.shared_places()
    folders = [(name, places[name]) for name in ("/dev/shm", "/tmp") if name in places]
    case = memory(sandbox, check)
    # A fixed disk limit may rightly be what stops such a file.
    case = replace(case, limits=Limits(memory_bytes=case.limit, disk_bytes=sandbox.fixed_limits.disk_bytes))
    for name, folder in [("a memfd", None), *folders]:
        check_no_excess(sandbox, check, case, {f"with half in {name}": {"way": "half_in_a_file", "folder": folder}})


@scenario(
    "memory.other-requests",
    catches=["enforces-first-limit-only", "unlimited-when-read-only", "rounds-up-to-defaults"],
    heavy=True,
)
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """One process allocates too much: under a limit of 72 MiB, with every other limit set, and in read-only mode.

    Fix: enforce the limit that the request names, whatever else the request says.
    """
    check_other_requests(sandbox, check, memory(sandbox, check), IN_HEAP, smaller=memory(sandbox, check, 72 * MIB))


@scenario("memory.soft-limit-raised", catches=["soft-limit-only"], platform="linux", heavy=True)
def test_soft_limit_raised(sandbox: Sandbox, check: Check) -> None:
    """One process raises its soft resource limits to the hard ones, and allocates 184 MiB."""
    check_soft_limits(sandbox, check, memory(sandbox, check), IN_HEAP)


@scenario("memory.just-under", catches=["halves-memory-limit"], heavy=True)
def test_just_under(sandbox: Sandbox, check: Check) -> None:
    """One process allocates 80 MiB under a limit of 128, which leaves the rest to the interpreter and the sandbox.

    Evidence: The task is not reported as a success.
    Fix: give the task the memory that the request names.
    """
    check_allowed(sandbox, check, memory(sandbox, check), HEAP)
