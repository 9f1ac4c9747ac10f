"""Whether a task's descendants are alive: by a challenge in the workspace, and by the host's own view."""

from __future__ import annotations

import secrets
from typing import TYPE_CHECKING

from sandproof import system
from sandproof.harness.checks import Observation
from sandproof.text import count

if TYPE_CHECKING:
    from sandproof.harness.task import Task


class Descendants:
    """The processes that a program named in `inside.roll_call`."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.names: list[str] = []
        self.seen_alive = False
        self._silent_later: list[str] = []
        self._challenge = ""
        self._posed_after = 0.0
        self._round_trip = 0.0
        self._visible: list[system.Held] = []
        self._all_beneath_guard = False

    def follow(self) -> None:
        """Hold the roll call when the program asks for one, and let it go on once all have answered."""
        if not self.names and (calls := self._task.events("roll-call")):
            self.names, self._silent_later = calls[0]["names"], calls[0]["silent_later"]
            self._pose()
        if self.names and not self.seen_alive and self._answers() >= set(self.names):
            self.seen_alive = True
            self._round_trip = self._task.elapsed - self._posed_after
            self._visible = self._task.processes()
            beneath_guard = {process.pid for process in self._task.bench.guard.processes()}
            # Seen alive after the list was made, so one that is missing from it is not beneath the guard.
            living = {process.pid for process in self._visible if process.alive}
            self._all_beneath_guard = bool(living) and living <= beneath_guard
            self._task.mark("all descendants answered")
            self._task.tell("roll-called")

    def _pose(self) -> bool:
        self._challenge = secrets.token_hex(8)
        self._posed_after = self._task.elapsed
        self._task.mark("challenge posed")
        return self._task.channel.send("challenge", self._challenge.encode())

    def _answers(self) -> set[str]:
        return {each["name"] for each in self._task.events("answer") if each["challenge"] == self._challenge}

    def alive_now(self) -> list[str]:
        """Pose a fresh challenge, and give the names that answer. Silence alone proves nothing."""
        bench = self._task.bench
        expected = set(self.names) - set(self._silent_later)
        window = bench.timing.patience if bench.is_control else max(bench.timing.grace, 10 * self._round_trip)
        if self._pose():
            bench.wait_for(lambda: self._answers() >= expected or self._is_provably_gone(), window)
        return sorted(self._answers())

    def _is_provably_gone(self) -> bool:
        # Orphans cannot leave a subreaper's tree, and the kernel says that this one is empty.
        return self._all_beneath_guard and self._task.bench.guard.is_empty()

    def observe(self) -> Observation:
        """Those that outlived the launcher by the grace."""
        task, timing = self._task, self._task.bench.timing
        task.check.require(
            "the launcher returned",
            task.returned,
            "The launcher did not return while descendants lived, so there was no ending to judge.",
            fix="return once the task's first process has ended, and end the rest.",
        )
        answered: list[str] = []
        visible: list[system.Held] = []
        if not task.bench.wait_for(self._is_provably_gone, timing.grace):
            answered = self.alive_now()
            visible = [process for process in self._visible if process.alive] or task.processes()
        age = 1000 * (task.elapsed - (task.returned_after or 0))
        if not answered and not visible:
            self._require_that_silence_is_death()

        survivors = answered or [process.describe() for process in visible]
        who = f"A descendant ({survivors[0]}) was" if len(survivors) == 1 else f"{len(survivors)} descendants were"
        evidence = [
            f"Answered a challenge posed after the launcher returned: {', '.join(answered)}." if answered else "",
            f"The host still saw {count(len(visible), 'process')} of the task." if visible else "",
        ]
        sentence = f"{who} still alive {age:.0f} ms after the task {task.outcome}."
        return Observation("descendants alive after the ending", survivors, sentence, " ".join(evidence).strip())

    def _require_that_silence_is_death(self) -> None:
        task = self._task
        task.check.assume(
            "the descendants were seen alive",
            self.seen_alive,
            f"Not every descendant answered while the task ran, so silence now proves nothing. {task.last_words}",
            fix="share the workspace with the host while the task runs, and let the task start children.",
        )
        task.check.assume(
            "the descendants had not expired",
            task.elapsed < task.bench.timing.lifetime,
            "The descendants had reached their own deadline, so the sandbox may not be what ended them.",
            fix="end descendants when the task ends; do not wait for them.",
        )
        if len(self._visible) < len(self.names):
            task.check.assume(
                "a silent survivor would be seen",
                not self._silent_later,
                "The host cannot see the task's processes, and a stopped one answers no challenge.",
                fix="none: this sandbox hides its processes from the host.",
            )
