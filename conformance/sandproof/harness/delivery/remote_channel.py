"""The line to a program whose workspace is a copy on a worker."""

import math
import time

from sandproof.harness.context import RunContext
from sandproof.harness.delivery.channel import Channel, Event
from sandproof.harness.delivery.worker_files import Lock, WorkerFiles

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.03, 0.5


class RemoteChannel:
    """The channel's files, read with `get` and written with `put`. Each look costs a command, so looks are paced."""

    def __init__(self, channel: Channel, worker_files: WorkerFiles, context: RunContext) -> None:
        self._channel, self._worker_files, self._context = channel, worker_files, context
        self._heard = b""
        self._unread: list[Event] = []
        self._unsent: dict[str, bytes] = {}
        self._challenge = b""
        self._has_ended = self._expects_news = self._has_roll_call = False
        self._looked_at = self._stirred_at = self._next_look = time.monotonic()

    def new_events(self, stdout: bytearray) -> list[Event]:
        if time.monotonic() >= self._next_look or self._context.loop.last_look_at > self._looked_at:
            self._look()
        events, self._unread = self._unread, []
        return events + self._channel.new_events(stdout)

    def without_events(self, stdout: bytearray) -> bytes:
        return self._channel.without_events(stdout)

    def launcher_ended(self) -> None:
        self._has_ended = True
        self._look()

    def send(self, name: str, content: bytes = b"") -> bool:
        """A word waits until the program has been heard from, since its task may have no worker yet."""
        self._unsent[name] = content
        self._expects_news = self._has_ended
        if self._heard or self._has_roll_call:
            self._flush()
        else:
            self._look()
        self._stirred_at = time.monotonic()
        self._next_look = self._stirred_at + _SHORTEST_PAUSE_SECONDS
        return name not in self._unsent

    def is_intact(self) -> bool:
        """The worker still has all that the program wrote, all of it was heard, and the challenge is there."""
        is_whole = self._look() and not self._unread and self._channel.is_intact()
        return is_whole and self._worker_files.get(self._path("challenge")) == self._challenge

    def _look(self) -> bool:
        began = time.monotonic()
        events = self._worker_files.get(self._path("events")) or b""
        is_whole = bool(events) and events.startswith(self._heard)
        if is_whole and events != self._heard:
            self._heard, self._stirred_at = events, began
        if is_whole:
            # By way of the host's copy, so that no report is heard twice if the launcher brings that file back too.
            self._channel.send("events", events)
            self._unread += self._channel.new_events(bytearray())
            self._flush()
        if not (self._has_roll_call or self._has_ended):
            self._look_at_locks()
        self._looked_at, now = began, time.monotonic()
        pause = max(_SHORTEST_PAUSE_SECONDS, now - began, (now - self._stirred_at) / 2)
        if not self._has_ended:
            self._next_look = now + min(pause, _LONGEST_PAUSE_SECONDS)
        else:
            self._next_look = now + 2 * pause if self._expects_news else math.inf
        return is_whole

    def _look_at_locks(self) -> None:
        """A task that cannot write its workspace holds its roll call in the worker's table of locks.

        Each descendant locks the byte at the task's mark, and the parent a byte for each of them, from two further on.
        """
        config = self._channel.task_config
        if config["shared_workspace"] or not config["holds_lock"]:
            return
        mark, locks = int(config["nonce"][:7], 16), self._worker_files.locks() or []
        for inode, first, last in locks:
            if first == mark + 2 and locks.count(Lock(inode, mark, mark)) > last - first:
                names = [f"descendant {number + 1}" for number in range(last - first + 1)]
                self._has_roll_call = True
                self._unread += [{"event": "started"}]
                self._unread += [{"event": "lock", "inode": inode, "first": each} for each in (mark, first)]
                self._unread += [{"event": "in place", "name": name} for name in names]
                self._unread += [{"event": "roll-call", "names": names, "can_answer": False}, {"event": "reached"}]
                self._flush()

    def _flush(self) -> None:
        """As they were sent, since one word may say that another is there."""
        for name, content in list(self._unsent.items()):
            if not self._worker_files.put(self._path(name), content):
                return
            del self._unsent[name]
            if name == "challenge":
                self._challenge = content

    def _path(self, name: str) -> str:
        return f"{self._channel.folder.name}/{name}"
