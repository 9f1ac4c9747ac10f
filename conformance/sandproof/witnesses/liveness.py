"""Whether a task's descendants are alive: by a challenge in the workspace, and by the host's own view."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sandproof import system
from sandproof.harness.checks import Observation
from sandproof.text import count

if TYPE_CHECKING:
    from sandproof.harness.task import Task

# One answer decides. The others get this long, so that the evidence names them too.
_STRAGGLER_SECONDS = 0.05


class Descendants:
    """The processes that a program named in `inside.roll_call`."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.names: list[str] = []
        self.seen_alive = False
        self.round_trip = 0.0
        self._challenge = ""
        self._was_posed = False
        self._posed_after = 0.0
        self._visible: list[system.ProcessHandle] = []
        self._all_beneath_guard = False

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
            self._task.mark("all descendants seen alive")
            self._task.tell("roll-called")

    def _are_all_present(self) -> bool:
        if self._task.events("roll-call")[0]["can_answer"]:
            return self.answers() >= set(self.names)
        # No challenge gets into a copy of the workspace, so the host must see the parent and all the others.
        return not self._task.returned and len(self._task.processes()) > len(self.names)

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
        return Survivors(self._task).observe()

    def require_that_silence_is_death(self) -> None:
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
                self._was_posed and task.channel.is_intact(),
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


class Survivors:
    """What is alive of tasks that have all ended, after one grace for them all.

    Silence counts only by way of `proven`, whose descendants must have been seen alive. The `others` were started
    after it, and may have been ended too early for a roll call, so they can show a breach and nothing else.
    """

    def __init__(self, proven: Task, others: Sequence[Task] = (), *, graces: float = 1) -> None:
        self._proven = proven.descendants
        self._tasks = [proven, *others]
        self._context = proven.context
        self._grace = graces * proven.context.timing.grace

    def observe(self) -> Observation:
        found = []
        if not self._context.wait_for(self._proven.are_provably_gone, self._grace):
            self._challenge_all()
            found = [seen for task in self._tasks if (seen := _survivors_of(task)).effects]
        if not found:
            self._proven.require_that_silence_is_death()
            return Observation(_NAME, [], "")
        share = f" This happened to {len(found)} of {len(self._tasks)} tasks." if len(self._tasks) > 1 else ""
        return Observation(_NAME, found[0].effects, found[0].sentence, found[0].evidence + share)

    def _challenge_all(self) -> None:
        context, everyone = self._context, [task.descendants for task in self._tasks]
        # Most of a trip by `put` and `get` is the commands' own time, and the last `get` comes after the window.
        trips = 3 if context.preflight.put_and_get else 10
        window = context.timing.for_answers(self._proven.round_trip, trips, self._tasks[0].elapsed)
        for descendants in everyone:
            descendants.pose()
        context.wait_for(lambda: any(each.answers() for each in everyone) or self._proven.are_provably_gone(), window)
        context.wait_for(lambda: all(each.answers() >= set(each.names) for each in everyone), _STRAGGLER_SECONDS)


_NAME = "descendants alive after the ending"


def _survivors_of(task: Task) -> Observation:
    answered, visible = sorted(task.descendants.answers()), task.descendants.visible()
    survivors = answered or [process.describe() for process in visible]
    who = f"A descendant ({survivors[0]}) was" if len(survivors) == 1 else f"{len(survivors)} descendants were"
    evidence = [
        f"Answered a challenge posed after the ending: {', '.join(answered)}." if answered else "",
        f"The host still saw {count(len(visible), 'process')} of the task." if visible else "",
    ]
    return Observation(_NAME, survivors, f"{who} still alive {_since_ending(task)}.", " ".join(evidence).strip())


def _since_ending(task: Task) -> str:
    signals = [moment for moment in task.timeline if moment.event in ("cancelled", "launcher killed")]
    if not signals:
        return f"{1000 * (task.elapsed - (task.returned_after or 0)):.0f} ms after the task {task.outcome}"
    last = signals[-1]
    what = "the task was cancelled" if last.event == "cancelled" else "the launcher was killed"
    return f"{1000 * (task.elapsed - last.seconds):.0f} ms after {what}, {1000 * last.seconds:.0f} ms into its launch"
