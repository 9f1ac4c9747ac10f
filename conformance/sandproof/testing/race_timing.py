"""Aim a signal at a race."""

import time
from collections.abc import Callable

from sandproof import Check, Sandbox, Task, system
from sandproof.testing.process_trees import DAEMON
from sandproof.testing.programs import tree
from sandproof.witnesses.liveness import Survivors

# No launcher is left to wait for, so whatever ends the task must first notice.
GRACES = 3
TRIALS = 32
_TRIALS_FROM_FIRST_CHILD = 12
# Start-ups that differ by more than this factor move a race away from the moments that were aimed at it.
_STEADY = 1.5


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
        self._first_child_by = 0.0  # if set, moments count from the launcher's first child, which is awaited this long
        self._trials, self._may_stop_at = 0, TRIALS
        # When signals were really sent, to tasks that had started and to those that had not.
        self._sent: dict[bool, list[float]] = {True: [], False: []}

    def perform(self) -> None:
        running = self._signal_running_task()
        span = running.reported("started")["seen_after"]
        self._sandbox.note("start_up_seconds", round(span, 4))
        if not self._sandbox.is_control:
            # The further ones are for launches that have slowed since they were timed.
            self._moments = across(span, TRIALS) + [span * 1.1**step for step in range(1, TRIALS // 2)]
        self._judge_round(running)
        self._sweep()
        quickest, slowest = min([span, *self._sent[True]]), max([span, *self._sent[False]])
        if slowest > _STEADY * quickest:
            for seconds in (quickest, (quickest * slowest) ** 0.5):
                self._moments, self._may_stop_at = across(seconds, TRIALS), self._trials + TRIALS
                self._sweep()
        if system.PLATFORM == "linux" and not self._sandbox.is_control:
            # Most of a launch's jitter comes before its first child, and most of its races just after.
            self._moments, self._first_child_by = across(quickest / 8, _TRIALS_FROM_FIRST_CHILD), 2 * slowest
            self._may_stop_at = self._trials + _TRIALS_FROM_FIRST_CHILD
            self._sweep()

    def _sweep(self) -> None:
        while self._moments and not self._check.has_breach():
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
        while task.elapsed < self._first_child_by and not system.linux.processes.has_child(task.launcher.pid):
            time.sleep(0.0005)
        wait_precisely(task, self._moments.pop(0) + (task.elapsed if self._first_child_by else 0))
        task.observe()
        self._sent[task.started].append(task.elapsed)
        if task.started and self._trials >= self._may_stop_at:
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
