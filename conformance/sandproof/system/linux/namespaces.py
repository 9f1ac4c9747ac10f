"""Processes as they are numbered inside a task's PID namespace."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from sandproof.system.linux.processes import ProcessHandle


def neighbours(task: Sequence[ProcessHandle], started: Sequence[ProcessHandle]) -> list[int] | None:
    """The others of `started` that are as deep in PID namespaces as the task, by their numbers there.

    The namespace's first process is left out, since it is deaf to SIGSTOP from within.
    None unless the task is among `started` and in a namespace beneath this one, so that no number is a stranger's.
    """
    numbers = {process.pid: _numbers(str(process.pid)) for process in started}
    own = [numbers.pop(process.pid, []) for process in task]
    if not own or len(own[0]) <= len(_numbers("self")):
        return None
    return sorted({each[-1] for each in numbers.values() if len(each) == len(own[0])} - {1, own[0][-1]})


def _numbers(process: str) -> list[int]:
    """One for each namespace that it is in, the innermost last."""
    with contextlib.suppress(OSError):
        for line in Path("/proc", process, "status").read_bytes().splitlines():
            if line.startswith(b"NSpid:"):
                return list(map(int, line.split()[1:]))
    return []
