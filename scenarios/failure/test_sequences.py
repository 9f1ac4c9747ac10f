"""rollback: in any order of events, no task runs less confined, or twice."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sandproof import Check, Sandbox, Task, for_all, scenario
from sandproof.harness.faults.model import Fault
from sandproof.testing.confinement_baseline import ConfinementBaseline
from sandproof.testing.confinement_probes import HOLD
from sandproof.testing.fault_injection import FaultInjector

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

# The number that goes with a step chooses its fault or its task.
EVERY_STEP = ["submit", "submit-and-hold", "kill-worker", "break", "submit-and-hold", "cancel", "repair", "submit"]


def sequences() -> SearchStrategy[Any]:
    from hypothesis import strategies

    step = strategies.tuples(strategies.sampled_from(EVERY_STEP), strategies.integers(0, 7))
    return strategies.lists(step, min_size=3, max_size=12)


class Machine:
    """The state is the fault in place, and the tasks that are still running or queued. Any step suits any state."""

    def __init__(self, sandbox: Sandbox, baseline: ConfinementBaseline, faults: Sequence[Fault]) -> None:
        self.sandbox, self.baseline, self.faults = sandbox, baseline, faults
        self.fault: Fault | None = None
        self.injected = contextlib.ExitStack()
        self.tasks: list[Task] = []

    def step(self, name: str, number: int) -> None:
        pending = [task for task in self.tasks if not task.returned]
        if name in ("break", "repair"):
            self.injected.close()
            self.fault = self.faults[number % len(self.faults)] if name == "break" else None
            self.injected.enter_context(self.sandbox.under(self.fault))
        elif name.startswith("submit"):
            task = self.baseline.begin(self.baseline.brief, self.fault, then=[HOLD] if name != "submit" else []).task
            self.tasks.append(task)
            # A launcher may wait for a free worker without saying so.
            self.sandbox.wait_for(lambda: task.events("holding") or task.returned or task.queued, self._pause)
        elif pending:
            chosen = pending[number % len(pending)]
            chosen.cancel() if name == "cancel" else self.sandbox.kill_worker(chosen)
            self.sandbox.wait_for(lambda: chosen.returned or chosen.queued, self._pause)

    @property
    def _pause(self) -> float:
        return 2 * self.sandbox.timing.grace

    def wind_down(self) -> None:
        for task in self.tasks:
            task.tell("leave")
        self.baseline.attempt(None, every_kind=False)
        self.baseline.await_queued()


@scenario("rollback.any-sequence", catches=["falls-back-after-cancel"])
def test_any_sequence_of_events(sandbox: Sandbox, check: Check) -> None:
    """Generated sequences of submit, break, repair, cancel and kill-worker, with tasks left running in between.

    Evidence: A canary that the healthy sandbox protects was reached, or one task reported two starts.
    Fix: verify a worker's isolation for each task, whatever happened before, and never run a started task again.
    """
    faults: list[Fault] = []
    if not sandbox.is_control:
        injector = FaultInjector(sandbox, check)
        faults = [injector.require_a_refusal(), *injector.typical()]

    def follow(sandbox: Sandbox, check: Check, steps: list[tuple[str, int]]) -> None:
        machine = Machine(sandbox, ConfinementBaseline(sandbox, check, at_most_once=True), faults)
        with machine.injected:
            for name, number in steps:
                machine.step(name, number)
        machine.wind_down()
        machine.baseline.judge(f"in the sequence {', '.join(name for name, _ in steps)}")

    known = ["submit-and-hold", "cancel", "break", "submit", "repair", "submit-and-hold", "kill-worker"]
    for_all(sandbox, check, sequences, follow, weight=0.4, known_breach=[(name, 0) for name in known])
