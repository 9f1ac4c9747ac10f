"""See and end processes by pidfd, so that a reused PID is never mistaken for one of the run's."""

import contextlib
import os
import select
import signal
from collections.abc import Iterable, Sequence

import psutil


class Held:
    """One process, held until this object is dropped."""

    def __init__(self, process: psutil.Process) -> None:
        self.process = process
        self.pid = process.pid
        self._pidfd = open(os.pidfd_open(process.pid), "rb", buffering=0)  # noqa: SIM115
        # psutil compares start times, which shows that the pidfd is for the process that was seen.
        if not process.is_running():
            raise ProcessLookupError(process.pid)

    def __del__(self) -> None:
        if hasattr(self, "_pidfd"):
            self._pidfd.close()

    @property
    def alive(self) -> bool:
        """True for a stopped process, and for one whose main thread alone has ended; false for a zombie."""
        poller = select.poll()
        poller.register(self._pidfd, select.POLLIN)
        return not poller.poll(0)

    def describe(self) -> str:
        try:
            return f"{self.process.name()} (pid {self.pid}, {self.process.status()})"
        except psutil.Error:
            return f"pid {self.pid}"

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            signal.pidfd_send_signal(self._pidfd.fileno(), signal.SIGKILL)


def hold(processes: Iterable[psutil.Process | int]) -> list[Held]:
    """Those of the processes that are still alive."""
    held = []
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            held.append(Held(psutil.Process(process) if isinstance(process, int) else process))
    return [each for each in held if each.alive]


def descendants(pid: int) -> list[Held]:
    return hold(psutil.Process(pid).children(recursive=True))


def running(flags: Sequence[str], script: str) -> list[Held]:
    """The interpreters, whoever their parent is, that run a script whose path ends in this unique name."""
    matches = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            # A launcher has these arguments too, but further on.
            *given, path = process.cmdline()[1 : len(flags) + 2] or [""]
            if given == list(flags) and path.endswith(script):
                matches.append(process)
    return hold(matches)
