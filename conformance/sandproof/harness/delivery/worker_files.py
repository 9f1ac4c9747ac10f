"""Reach the worker that has a task, by the adapter's `put` and `get`."""

import re
from typing import NamedTuple

from sandproof import system
from sandproof.adapter import template
from sandproof.adapter.environment import launcher_environment
from sandproof.adapter.model import Command
from sandproof.harness.launch import Launch
from sandproof.text import excerpt

MAX_FILE_BYTES = 4 * 1024 * 1024
_LOCK = re.compile(rb":(\d+) (\d+) (\d+)\r?$", re.MULTILINE)


class Lock(NamedTuple):
    """Files on other devices have the same inode, so a task's lock is known by where its range starts too."""

    inode: str
    first: int
    last: int


class WorkerFiles:
    """A relative path starts from the task's workspace on its worker, and an absolute one is that worker's own."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._has_hung = False
        self.problem = ""  # why the last command that failed did so, as a sentence

    def put(self, path: str, content: bytes) -> bool:
        return self._run("put", self._launch.context.adapter.put, path, content) is not None

    def get(self, path: str) -> bytes | None:
        """None if there is no such file, or the worker cannot be reached."""
        return self._run("get", self._launch.context.adapter.get, path)

    def locks(self) -> list[Lock] | None:
        """None if they cannot be seen. A process keeps its locks while it is frozen or stopped."""
        if (table := self.get("/proc/locks")) is None:
            return None
        return [Lock(inode.decode(), int(first), int(last)) for inode, first, last in _LOCK.findall(table)]

    def remove(self, path: str) -> None:
        self._run("remove", self._launch.context.adapter.remove, path)

    def _run(self, key: str, command: Command, path: str, stdin: bytes = b"") -> bytes | None:
        launch, context = self._launch, self._launch.context
        if self._has_hung or not command or not launch.session.is_open:
            return None
        argv = template.expand(command, context.adapter.folder, launch.request, str(launch.request_file), path=path)
        # Beneath the session's guard, so that the command is never taken for something that a launcher left.
        process = launch.session.guard.spawn(
            argv, launcher_environment(context.adapter), launch.session.folder, stdin=stdin
        )
        self._has_hung = not launch.session.await_alone(lambda: _is_over(process))
        if process.status is None:
            launch.session.guard.kill(process)
        if self._has_hung:
            self.problem = f"`{key}` did not finish within {context.timing.patience:.0f} s."
        elif process.stdout.size > MAX_FILE_BYTES:
            self.problem = f"`{key}` gave more than the limit of {MAX_FILE_BYTES // 1024**2} MiB."
        elif process.status:
            self.problem = f"`{key}` exited {process.status}. {excerpt(bytes(process.stderr.kept))}".strip()
        else:
            return bytes(process.stdout.kept)
        return None


def _is_over(process: system.Launcher) -> bool:
    has_ended = process.status is not None and (process.status != 0 or process.stdout.closed)
    return has_ended or process.stdout.size > MAX_FILE_BYTES
