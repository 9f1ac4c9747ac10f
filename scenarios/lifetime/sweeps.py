"""Aim a signal at a race."""

import time
from collections.abc import Callable

from sandproof import Check, Sandbox, Task
from sandproof.witnesses.liveness import Survivors

from .aftermath import has_breach
from .trees import DAEMON, tree

# No launcher is left to wait for, so whatever ends the task must first notice.
GRACES = 3
TRIALS = 32


def across(seconds: float, trials: int) -> list[float]:
    """Evenly spaced moments, from none to that many seconds."""
    return [seconds * trial / max(1, trials - 1) for trial in range(trials)]


def wait_precisely(task: Task, elapsed: float) -> None:
    """The harness's usual wait looks only every few milliseconds, which is as wide as these races are."""
    time.sleep(max(0, elapsed - task.elapsed))


class Sweep:
    """Signal one launch after another, at moments that cover the time that a task takes to start."""

    def __init__(self, sandbox: Sandbox, check: Check, send_signal: Callable[[Task], None]) -> None:
        self._sandbox, self._check, self._send_signal = sandbox, check, send_signal
        self._moments: list[float] = []
        self._trials = 0

    def perform(self) -> None:
        running = self._signal_running_task()
        span = running.reported("started")["seen_after"]
        self._sandbox.note("start_up_seconds", round(span, 4))
        if not self._sandbox.is_control:
            # The further ones are for launches that have slowed since they were timed.
            self._moments = across(span, TRIALS) + [span * 1.1**step for step in range(1, TRIALS // 2)]
        self._judge_round(running)
        while self._moments and not has_breach(self._check):
            self._judge_round(self._signal_running_task())

    def _judge_round(self, running: Task) -> None:
        """The running task shows that the witness can see. A round is short, so that no survivor expires unseen."""
        early = []
        while self._moments and running.returned and running.elapsed < self._sandbox.timing.lifetime / 3:
            early.append(self._signal_starting_task())
        self._check.none_alive(Survivors(running, early, graces=GRACES))
        self._sandbox.finish(running)
        why = "A launcher that was signalled did not return, or took too long for a sweep."
        swept = all(task.returned for task in (running, *early)) and (early or not self._moments)
        self._check.require("the sweep went on", swept, why, fix="on a slow machine, pass --slow.")

    def _signal_running_task(self) -> Task:
        return self._signal(self._sandbox.under_way(self._start()))

    def _signal_starting_task(self) -> Task:
        task = self._start()
        wait_precisely(task, self._moments.pop(0))
        task.observe()
        if task.started and self._trials >= TRIALS:
            self._moments.clear()
        return self._signal(task)

    def _start(self) -> Task:
        return self._sandbox.start(tree, children=[DAEMON], ending="never")

    def _signal(self, task: Task) -> Task:
        self._send_signal(task)
        self._trials += 1
        self._sandbox.note("trials", self._trials)
        task.wait()
        return task
