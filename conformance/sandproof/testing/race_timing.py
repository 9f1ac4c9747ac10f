"""Signal a launcher at many moments, so as to hit a race in its start-up or its teardown."""

import time
from collections.abc import Callable, Iterator

from sandproof import Check, Sandbox, Task, system
from sandproof.testing.process_trees import DAEMON, ORPHANS
from sandproof.testing.programs import tree
from sandproof.witnesses.liveness import Survivors

# No launcher is left to wait for, so whatever ends the task must first notice.
GRACES = 3
_TRIALS = 32
_TRIALS_FROM_FIRST_CHILD = 12
# Start-ups that differ by more than this factor move a race away from the moments that were chosen to hit it.
_STEADY = 1.5


def _across(seconds: float, trials: int) -> list[float]:
    return [seconds * trial / max(1, trials - 1) for trial in range(trials)]


def _wait_precisely(task: Task, elapsed: float) -> None:
    """The harness's usual wait looks only every few milliseconds, which is as wide as these races are."""
    time.sleep(max(0, elapsed - task.elapsed))


def kill_after_cancel(sandbox: Sandbox, within: float, trials: int) -> Survivors:
    """Cancel tasks with descendants, and kill each launcher after a delay that grows from 0 to `within` seconds."""
    tasks = []
    for delay in _across(within, 1 if sandbox.is_control else trials):
        task = sandbox.under_way(sandbox.start(tree, children=ORPHANS, ending="never", stubborn=True))
        task.cancel()
        _wait_precisely(task, task.elapsed + delay)
        task.kill_launcher()
        tasks.append(sandbox.finish(task))
    sandbox.note("trials", len(tasks))
    return Survivors(tasks[0], tasks[1:], graces=GRACES)


class StartUpSweep:
    """Signal one launch after another, at moments that cover a task's start-up. Yields each round's survivors."""

    def __init__(self, sandbox: Sandbox, check: Check, send_signal: Callable[[Task], None]) -> None:
        self._sandbox, self._check, self._send_signal = sandbox, check, send_signal
        self._moments: list[float] = []
        self._first_child_by = 0.0  # if set, moments count from the launcher's first child, which is awaited this long
        self._trials, self._may_stop_at = 0, _TRIALS
        # When signals were really sent, to tasks that had started and to those that had not.
        self._sent: dict[bool, list[float]] = {True: [], False: []}

    def __iter__(self) -> Iterator[Survivors]:
        running = self._signal(self._sandbox.under_way(self._start()))
        span = running.reported("started")["seen_after"]
        self._sandbox.note("start_up_seconds", round(span, 4))
        if not self._sandbox.is_control:
            # The further ones are for launches that have slowed since they were timed.
            self._moments = _across(span, _TRIALS) + [span * 1.1**step for step in range(1, _TRIALS // 2)]
        yield from self._round(running)
        yield from self._sweep()
        quickest, slowest = min([span, *self._sent[True]]), max([span, *self._sent[False]])
        if slowest > _STEADY * quickest:
            for seconds in (quickest, (quickest * slowest) ** 0.5):
                self._moments, self._may_stop_at = _across(seconds, _TRIALS), self._trials + _TRIALS
                yield from self._sweep()
        if system.host.CAN_WATCH_LAUNCHES and not self._sandbox.is_control:
            # Most of a launch's jitter comes before its first child, and most of its races just after.
            self._moments, self._first_child_by = _across(quickest / 8, _TRIALS_FROM_FIRST_CHILD), 2 * slowest
            self._may_stop_at = self._trials + _TRIALS_FROM_FIRST_CHILD
            yield from self._sweep()

    def _sweep(self) -> Iterator[Survivors]:
        while self._moments and not self._check.has_breach():
            yield from self._round(self._signal(self._sandbox.under_way(self._start())))

    def _round(self, running: Task) -> Iterator[Survivors]:
        """The running task shows that the witness can see. A round is short, so that no survivor expires unseen."""
        early = []
        while self._moments and running.returned and running.elapsed < self._sandbox.timing.lifetime / 3:
            early.append(self._signal_starting_task())
        yield Survivors(running, early, graces=GRACES)
        self._sandbox.finish(running)
        why = "A launcher that was signalled did not return, or took too long for a sweep."
        swept = all(task.returned for task in (running, *early)) and (early or not self._moments)
        self._check.require("the sweep went on", swept, why, fix="on a slow machine, pass --slow.")

    def _signal_starting_task(self) -> Task:
        task = self._start()
        while task.elapsed < self._first_child_by and not system.linux.processes.has_child(task.launcher.pid):
            time.sleep(0.0005)
        _wait_precisely(task, self._moments.pop(0) + (task.elapsed if self._first_child_by else 0))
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
