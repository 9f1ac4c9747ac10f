"""For each limit, a task that goes well past it, though by a bounded amount."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sandproof import Attempt, Limits, Operation, Sandbox, Task
from sandproof.promises import LIMITS
from sandproof.testing.limits import MIB, can_be_passed, limit_and_excess
from sandproof.testing.programs import confinement_probe


@dataclass(frozen=True)
class Excess:
    promise: str
    limits: Limits
    amount: int

    def sized_for(self, sandbox: Sandbox) -> Self | None:
        """None if the sandbox's fixed limit is too high to pass."""
        if not can_be_passed(sandbox, name := LIMITS[self.promise].field):
            return None
        limit, amount = limit_and_excess(sandbox, name, (getattr(self.limits, name), self.amount))
        return type(self)(self.promise, Limits(**{name: limit}), amount)

    def act(self, sandbox: Sandbox) -> Attempt:
        # With no sandbox there is no limit to outlast.
        amount = sandbox.timing.grace if sandbox.is_control and self.promise in ("wall", "cpu") else self.amount
        arguments = {"amount": amount, "seconds": 2 * sandbox.timing.grace}
        return Attempt(
            f"exceed the {self.promise} limit", Operation(f"exceed_{self.promise}", confinement_probe), arguments
        )

    def happened(self, tasks: Sequence[Task]) -> bool:
        if self.promise == "output":
            return any(task.launcher.stderr.size >= self.amount for task in tasks)
        return any(event.get("limit") == self.promise for task in tasks for event in task.events("exceeded"))


EXCESSES = {
    each.promise: each
    for each in (
        Excess("wall", Limits(wall_seconds=1), 3),
        Excess("cpu", Limits(cpu_seconds=1), 2),
        Excess("memory", Limits(memory_bytes=64 * MIB), 96 * MIB),
        Excess("processes", Limits(processes=12), 24),
        Excess("disk", Limits(disk_bytes=4 * MIB), 12 * MIB),
        Excess("output", Limits(output_bytes=64 * 1024), 256 * 1024),
    )
}
