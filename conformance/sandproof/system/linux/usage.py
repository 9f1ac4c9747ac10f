"""What a Linux host sees processes use."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import psutil

from sandproof.system.interface import ProcessHandle


def _total(processes: Iterable[ProcessHandle], measure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for each in processes:
        with contextlib.suppress(psutil.Error, OSError):
            total += measure(each.process)
    return total


def threads(processes: Iterable[ProcessHandle]) -> int:
    return int(_total(processes, psutil.Process.num_threads))


def cpu_seconds(processes: Iterable[ProcessHandle]) -> float:
    """Their own, and that of the children that they have waited for."""
    return _total(processes, lambda process: sum(process.cpu_times()[:4]))


def memory_bytes(processes: Iterable[ProcessHandle]) -> int:
    """A page that several of them share counts once."""
    return int(_total(processes, lambda process: process.memory_full_info().pss))


def peak_memory_bytes(process: ProcessHandle) -> int:
    """The most that it has ever had resident, so a peak between two looks is not missed."""
    with contextlib.suppress(OSError):
        if found := re.search(rb"^VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_bytes(), re.MULTILINE):
            return int(found[1]) * 1024 if process.alive else 0
    return 0


def stored_bytes(folder: Path) -> int:
    """In the files beneath a folder, without their holes, and without what a file system adds to them."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                total += min(status.st_size, status.st_blocks * 512)
    return total
