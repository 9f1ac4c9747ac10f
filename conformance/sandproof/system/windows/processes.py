"""See and end processes by handle, so that a reused PID is never mistaken for one of the run's."""

import _winapi
import contextlib
import ctypes
import os
from collections.abc import Iterable, Sequence

import psutil

from sandproof.system.windows import api

# Read as a signed number, it says "killed" as it does on Linux.
KILLED = -9
_ACCESS = _winapi.SYNCHRONIZE | api.PROCESS_QUERY_LIMITED_INFORMATION | api.PROCESS_TERMINATE


class ProcessHandle:
    """Refers to one process for as long as this object lives."""

    def __init__(self, pid: int, handle: api.Handle | None = None) -> None:
        self.pid = pid
        self.handle = handle or api.Handle(_winapi.OpenProcess(_ACCESS, False, pid))

    @property
    def process(self) -> psutil.Process:
        return psutil.Process(self.pid)

    @property
    def alive(self) -> bool:
        """True for a suspended process too."""
        return _winapi.WaitForSingleObject(self.handle, 0) != _winapi.WAIT_OBJECT_0

    @property
    def status(self) -> int | None:
        """The exit code, signed, so that a kill or an NTSTATUS error is negative as death by a signal is."""
        return None if self.alive else ctypes.c_int32(_winapi.GetExitCodeProcess(self.handle)).value

    def arguments(self) -> list[str]:
        try:
            return self.process.cmdline()
        except (psutil.Error, OSError):
            return []

    def describe(self) -> str:
        return f"{os.path.basename((self.arguments() or ['a process'])[0])} (pid {self.pid})"

    def kill(self) -> None:
        # One that is already ending refuses.
        with contextlib.suppress(PermissionError):
            _winapi.TerminateProcess(self.handle, KILLED)


def open_handles(pids: Iterable[int]) -> list[ProcessHandle]:
    """Those of the processes that are still alive."""
    handles = []
    for pid in pids:
        with contextlib.suppress(OSError):
            handles.append(ProcessHandle(pid))
    return [each for each in handles if each.alive]


def running(flags: Sequence[str], script: str) -> list[ProcessHandle]:
    """The interpreters, whoever their parent is, that run a script whose path ends in this unique name."""

    def matches(process: ProcessHandle) -> bool:
        # A launcher has these arguments too, but further on.
        *given, path = process.arguments()[1 : len(flags) + 2] or [""]
        return given == list(flags) and os.path.normcase(path).endswith(os.path.normcase(script))

    return list(filter(matches, open_handles(psutil.pids())))
