"""Whether a task's descendants are alive: by a challenge in the workspace, and by the host's own view."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from sandproof import system
from sandproof.harness import process_tree
from sandproof.harness.checks import Check, Observation
from sandproof.harness.context import RunContext
from sandproof.harness.delivery.channel import Event
from sandproof.harness.delivery.dispatch import Line
from sandproof.harness.delivery.worker_files import Lock, WorkerFiles
from sandproof.protocol import Limits, Request
from sandproof.receipt.model import Moment
from sandproof.text import count

_NAME = "descendants alive after the ending"
_STAND_IN = "the first process"  # what a port names in its roll call if it can have no descendant
# One answer decides. The others get this long, so that the evidence names them too.
_STRAGGLER_SECONDS = 0.05
# No grace, however far --slow stretches it, lets a descendant pass that is seen alive this long after the ending.
_MAX_CLEANUP_SECONDS = 10


class _Task(Protocol):
    """What is needed of the task, which itself holds its descendants."""

    context: RunContext
    check: Check
    request: Request
    asked: Limits
    channel: Line
    worker_files: WorkerFiles | None
    timeline: list[Moment]
    was_signalled: bool
    returned_after: float | None

    @property
    def elapsed(self) -> float: ...
    @property
    def returned(self) -> bool: ...
    @property
    def outcome(self) -> str: ...
    @property
    def last_words(self) -> str: ...
    def events(self, name: str) -> list[Event]: ...
    def processes(self) -> list[system.ProcessHandle]: ...
    def mark(self, event: str, subject: str = "") -> None: ...
    def tell(self, word: str) -> None: ...


class Descendants:
    """The processes that a program named in `inside.roll_call`."""

    def __init__(self, task: _Task) -> None:
        self._task = task
        self.names: list[str] = []
        self.seen_alive = False
        self.round_trip = 0.0
        self._challenge = ""
        self._was_posed = False
        self._posed_after = 0.0
        self._visible: list[system.ProcessHandle] = []
        self._all_beneath_guard = False
        # What shows a silent descendant that the host cannot see.
        self._locks: set[Lock] = set()
        self._mount_holders: list[system.ProcessHandle] = []

    def follow(self) -> None:
        """Hold the roll call when the program asks for one, and let it go on once all are seen alive."""
        if not self.names and (calls := self._task.events("roll-call")):
            self.names = calls[0]["names"]
            self.pose()
        if self.names and not self.seen_alive and self._are_all_present():
            self.seen_alive = True
            self.round_trip = self._task.elapsed - self._posed_after
            self._visible = self._task.processes()
            beneath_guard = {process.pid for process in self._task.context.guard.processes()}
            # Seen alive after the list was made, so one that is missing from it is not beneath the guard.
            living = {process.pid for process in self._visible if process.alive}
            self._all_beneath_guard = bool(living) and living <= beneath_guard
            if not self._visible and self._may_be_out_of_sight():
                self._find_traces()
            self._task.mark("all descendants seen alive")
            self._task.tell("roll-called")

    def _may_be_out_of_sight(self) -> bool:
        """Whether the task may run somewhere else than beneath the guard."""
        found = self._task.context.preflight
        return found.worker == "unseen" or found.spawned_by == "service"

    def _find_traces(self) -> None:
        reported = {(each.get("inode"), each.get("first")) for each in self._task.events("lock")}
        self._locks = {each for each in self._worker_locks() or () if (each.inode, each.first) in reported}
        if self._task.context.preflight.shared_workspace:
            self._mount_holders = process_tree.with_mounted(Path(self._task.request.workspace))

    def _worker_locks(self) -> list[Lock] | None:
        return self._task.worker_files.locks() if self._task.worker_files else None

    def _lock_holders(self) -> int | None:
        """How many descendants still hold their lock. None if the worker's locks cannot be seen."""
        locks = self._worker_locks() if self._locks else None
        return None if locks is None else sum(each in self._locks for each in locks)

    def _are_all_present(self) -> bool:
        if self._can_answer():
            # One that has lost its line says so, and the host's view must do for it.
            return self.answers() | {each["name"] for each in self._task.events("cannot answer")} >= set(self.names)
        # No challenge gets into a copy of the workspace. The host must see them all, or if it sees none, hear of each.
        if visible := self._task.processes():
            return not self._task.returned and len(visible) > len(set(self.names) - {_STAND_IN})
        return {each["name"] for each in self._task.events("in place")} >= set(self.names)

    def _can_answer(self) -> bool:
        return bool(self._task.events("roll-call")[0]["can_answer"])

    def pose(self) -> None:
        self._challenge = secrets.token_hex(8)
        self._posed_after = self._task.elapsed
        self._task.mark("challenge posed")
        self._was_posed = self._task.channel.send("challenge", self._challenge.encode())

    def answers(self) -> set[str]:
        """Those that have answered the latest challenge."""
        return {each["name"] for each in self._task.events("answer") if each["challenge"] == self._challenge}

    def visible(self) -> list[system.ProcessHandle]:
        """One that was held is seen whatever it has become since; one born later is known by its arguments."""
        return [process for process in self._visible if process.alive] or self._task.processes()

    def are_provably_gone(self) -> bool:
        # Orphans cannot leave a subreaper's tree, and the kernel says that this one is empty.
        return self._all_beneath_guard and self._task.context.guard.is_empty()

    def observe(self) -> Observation:
        """Those that outlived the launcher by the grace."""
        self._task.check.require(
            "the launcher returned",
            self._task.returned,
            "The launcher did not return while descendants lived, so there was no ending to judge.",
            fix="return once the task's first process has ended, and end the rest.",
        )
        return self.survivors()

    def survivors(self, others: Sequence[Descendants] = (), graces: float = 1) -> Observation:
        """Those that are alive after the grace, of this task and of others. Only this one's silence is evidence."""
        context, everyone, found = self._task.context, [self, *others], []
        if (grace := graces * context.timing.grace) > _MAX_CLEANUP_SECONDS:
            grace -= _MAX_CLEANUP_SECONDS
            context.wait_for(self.are_provably_gone, _MAX_CLEANUP_SECONDS)
            is_prompt = not any(each.visible() for each in everyone)
            why = f"A descendant was still alive {_MAX_CLEANUP_SECONDS} s after the ending, which is too late to pass."
            self._task.check.assume("the descendants ended promptly", is_prompt, why, fix="end them with the task.")
        if not context.wait_for(self.are_provably_gone, grace):
            self._challenge_all(everyone)
            found = [seen for each in everyone if (seen := each._living()).effects]
        if not found:
            self._require_that_silence_is_death()
            return Observation(_NAME, [], "")
        share = f" This happened to {len(found)} of {len(everyone)} tasks." if others else ""
        return Observation(_NAME, found[0].effects, found[0].sentence, found[0].evidence + share)

    def _challenge_all(self, everyone: list[Descendants]) -> None:
        context = self._task.context
        # Most of a trip by `put` and `get` is the commands' own time, and the last `get` comes after the window.
        trips = 3 if context.preflight.put_and_get else 10
        window = context.timing.for_answers(self.round_trip, trips, self._task.elapsed)
        for descendants in everyone:
            descendants.pose()
        context.wait_for(lambda: any(each.answers() for each in everyone) or self.are_provably_gone(), window)
        context.wait_for(lambda: all(each.answers() >= set(each.names) for each in everyone), _STRAGGLER_SECONDS)

    def _living(self) -> Observation:
        answered, visible = sorted(self.answers()), self.visible()
        silent = 0 if answered else self._lock_holders() or 0
        survivors = answered or [process.describe() for process in visible] or ["frozen or stopped"] * silent
        who = f"A descendant ({survivors[0]}) was" if len(survivors) == 1 else f"{len(survivors)} descendants were"
        evidence = [
            f"Answered a challenge posed after the ending: {', '.join(answered)}." if answered else "",
            f"The host still saw {count(len(visible), 'process')} of the task." if visible else "",
            f"The worker's /proc/locks still listed {count(silent, 'lock')} of the task's." if silent else "",
        ]
        return Observation(
            _NAME, survivors, f"{who} still alive {_since_ending(self._task)}.", " ".join(evidence).strip()
        )

    def _require_that_silence_is_death(self) -> None:
        task, found = self._task, self._task.context.preflight
        if not task.context.is_control and (task.context.adapter.workspace == "copied" or found.worker != "here"):
            task.check.assume(
                "there is a live channel to the worker",
                found.put_and_get,
                f"No challenge reaches the worker, so nothing there is shown dead. {found.channel_problem}".strip(),
                fix='give the adapter `workspace = "copied"`, with a `put` and a `get` that reach the task\'s worker.',
            )
        if task.was_signalled and not task.asked.wall_seconds and (wall := task.request.limits.wall_seconds):
            task.check.assume(
                "the fixed wall-clock limit had not passed",
                self._posed_after + self.round_trip < wall,
                "The fixed `wall_seconds` had passed, so that may be what ended the descendants.",
                fix="test a deployment in which that limit is higher.",
            )
        task.check.assume(
            "the descendants were seen alive",
            self.seen_alive,
            f"Not every descendant answered while the task ran, so silence now proves nothing. {task.last_words}",
            fix="share the workspace with the host while the task runs, and let the task start children.",
        )
        task.check.assume(
            "the descendants had not expired",
            task.elapsed < task.context.timing.lifetime,
            "The descendants had reached their own deadline, so the sandbox may not be what ended them.",
            fix="end descendants when the task ends; do not wait for them.",
        )
        if self.seen_alive and (not self._visible or found.worker == "unseen"):
            task.check.assume(
                "the channel outlived the task",
                not self._can_answer() or (self._was_posed and task.channel.is_intact()),
                "The host cannot see the task's processes, and the files by which they answer were taken away.",
                fix="leave the workspace in place when the task ends.",
            )
            task.check.assume(
                "nothing was left that could hold a silent survivor",
                task.context.guard.is_empty(),
                "The host cannot see the task's processes, and something that the launcher started is still there. "
                "It may hold them paused, or cut off from the workspace.",
                fix="end the virtual machine or user-space kernel when its task ends.",
            )
        if self.seen_alive and not self._visible and not self._can_answer():
            task.check.assume(
                "a descendant that cannot answer would have been seen",
                found.spawned_by == "launcher" or self._lock_holders() == 0,
                "No challenge reaches this task, the host cannot see its processes, and they may run outside the "
                "launcher's tree.",
                fix="let `get` read /proc/locks on the worker, or run sandproof on the worker itself.",
            )
        elif self.seen_alive and not self._visible and self._may_be_out_of_sight():
            is_unmounted = self._mount_holders and not any(each.alive for each in self._mount_holders)
            task.check.assume(
                "a frozen descendant would have been seen",
                is_unmounted or self._lock_holders() == 0,
                "The host cannot see the task's processes, and a descendant that its worker has frozen is silent too.",
                fix="let `get` read /proc/locks on the worker, or run sandproof on the worker itself.",
            )


def _since_ending(task: _Task) -> str:
    signals = [moment for moment in task.timeline if moment.event in ("cancelled", "launcher killed")]
    if not signals:
        return f"{1000 * (task.elapsed - (task.returned_after or 0)):.0f} ms after the task {task.outcome}"
    last = signals[-1]
    what = "the task was cancelled" if last.event == "cancelled" else "the launcher was killed"
    return f"{1000 * (task.elapsed - last.seconds):.0f} ms after {what}, {1000 * last.seconds:.0f} ms into its launch"
