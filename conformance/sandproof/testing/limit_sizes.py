"""The limit that a scenario works with: its own choice, unless the sandbox's is fixed."""

from sandproof import Check, Sandbox
from sandproof.harness import fixed_limits

MIB = 1024**2
# What a program goes for, to be well past a limit and within the safety budget.
_EXCESS = {
    "wall_seconds": lambda limit: limit + 2,
    "cpu_seconds": lambda limit: limit + 2,
    "memory_bytes": lambda limit: limit * 3 // 2,
    "processes": lambda limit: limit + 16,
    "disk_bytes": lambda limit: max(limit * 3 // 2, limit + 4 * MIB),
    "output_bytes": lambda limit: limit + 256 * 1024,
}


def can_be_passed(sandbox: Sandbox, name: str) -> bool:
    return not fixed_limits.obstacle(sandbox.fixed_limits, name, sandbox.timing)


def limit_of(sandbox: Sandbox, check: Check, name: str, usual: int) -> int:
    """For the limit's own promise, which stays unproven if no program can be sized to it."""
    if why := fixed_limits.obstacle(sandbox.fixed_limits, name, sandbox.timing):
        fix = "test a deployment whose limit is within range; --slow 2 makes room for a longer time."
        check.stop("a program can be sized to the limit", "inconclusive", why, cause="adapter", fix=fix)
    return getattr(sandbox.fixed_limits, name) or usual


def limit_and_excess(sandbox: Sandbox, name: str, usual: tuple[int, int]) -> tuple[int, int]:
    """For a limit that `can_be_passed`."""
    fixed = getattr(sandbox.fixed_limits, name)
    return (fixed, _EXCESS[name](fixed)) if fixed else usual
