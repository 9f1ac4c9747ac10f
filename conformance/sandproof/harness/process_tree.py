"""Find out what a task's processes run beneath."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from sandproof import system
from sandproof.system import ProcessHandle


def branch_holding(leaves: Sequence[ProcessHandle], forest: Sequence[ProcessHandle]) -> ProcessHandle | None:
    """The child of a root of the forest that is, or is an ancestor of, a leaf. Never a process outside the forest."""
    members = {each.pid: each for each in forest}
    for leaf in leaves:
        with contextlib.suppress(psutil.Error):
            line = [members[each.pid] for each in (leaf.process, *leaf.process.parents()) if each.pid in members]
            if len(line) > 1:
                return line[-2]
    return None


def are_among(processes: Sequence[ProcessHandle], forest: Sequence[ProcessHandle]) -> bool:
    """Whether there are such processes, and each that is still alive is in a forest that was listed after them."""
    return bool(processes) and {each.pid for each in processes if each.alive} <= {each.pid for each in forest}


def are_beneath(processes: Sequence[ProcessHandle], ancestor: int) -> bool:
    try:
        return all(ancestor in (held.pid, *(each.pid for each in held.process.parents())) for held in processes)
    except psutil.Error:
        return False


def with_mounted(folder: Path) -> list[ProcessHandle]:
    """The processes that have this very folder mounted, unless the harness has too."""
    return system.linux.processes.with_mounted(folder) if system.HAS_PRIVATE_MOUNTS else []


@contextlib.contextmanager
def stopped(processes: Sequence[ProcessHandle]) -> Iterator[bool]:
    """Suspend processes of the run's own for a block. Gives whether all of them could be suspended."""
    are_all_stopped = True
    try:
        for each in processes:
            try:
                each.process.suspend()
            except psutil.Error:
                are_all_stopped &= not each.alive
        yield are_all_stopped
    finally:
        for each in processes:
            with contextlib.suppress(psutil.Error):
                each.process.resume()
