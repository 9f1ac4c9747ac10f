"""Whether descendants outlived several tasks, or a task whose launcher may never return."""

from collections.abc import Sequence

from sandproof.harness.checks import Observation
from sandproof.harness.task import Task


class Survivors:
    """What is alive of tasks that have all ended, after `graces` grace periods for them all.

    Silence counts only by way of `proven`, whose descendants must have been seen alive. The `others` were started
    after it, and may have been ended too early for a roll call, so they can show a breach and nothing else.
    """

    def __init__(self, proven: Task, others: Sequence[Task] = (), *, graces: float = 1) -> None:
        self._proven, self._others, self._graces = proven, others, graces

    def observe(self) -> Observation:
        return self._proven.descendants.survivors([task.descendants for task in self._others], self._graces)
