"""What a Windows host sees processes use."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from sandproof.errors import HostError
from sandproof.system.interface import ProcessHandle


def _readings(processes: Iterable[ProcessHandle], name: str) -> Iterator[tuple[float, ...]]:
    for each in processes:
        with contextlib.suppress(psutil.Error, OSError):
            yield getattr(each.process, name)()


def threads(processes: Iterable[ProcessHandle]) -> int:
    """What counts against a process limit. Here a thread does not."""
    return len(list(processes))


def cpu_seconds(processes: Iterable[ProcessHandle]) -> float:
    return sum(user + kernel for user, kernel, *_ in _readings(processes, "cpu_times"))


def memory_bytes(processes: Iterable[ProcessHandle]) -> int:
    """What they have committed, which is what a Job limits. No page is counted twice."""
    return int(sum(committed for _, committed, *_ in _readings(processes, "memory_info")))


def peak_memory_bytes(process: ProcessHandle) -> int:
    with contextlib.suppress(psutil.Error, OSError):
        peak: int = process.process.memory_info().peak_wset
        if not peak and process.alive:
            raise HostError("This host does not say how much memory another process has.", "run on real Windows.")
        return peak
    return 0


def stored_bytes(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())
