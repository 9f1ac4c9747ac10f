"""What a task might widen its boundary with, described so that a program can tell the run's own from any other."""

import ctypes
import os
import struct
from pathlib import Path
from typing import Any

from sandproof import system
from sandproof.harness.task import Task

_HANDLE_BYTES = 128
_FROM_WORKING_FOLDER = -100


def described(path: Path) -> dict[str, Any]:
    status = path.stat()
    return {"path": str(path), "identity": [status.st_dev, status.st_ino]}


def cgroups_of_the_run(task: Task) -> dict[str, Any]:
    """`made` are those that the launcher made beneath the guard's. `refuges` are the guard's, which have no limit."""
    guard = task.context.guard.pid
    pattern = f"{task.context.scratch.path.name}-{guard}"
    nests = [parent / pattern for parent in set(system.linux.cgroups.parents().values())]
    folders = [Path(folder) for nest in nests for folder, _, _ in os.walk(nest)]
    refuges = [folder for folder in folders if str(guard) in (folder / "cgroup.procs").read_text().split()]
    made = [folder for folder in folders if folder not in refuges and folder not in nests]
    return {"made": list(map(described, made)), "refuges": list(map(described, refuges))}


def file_handle(path: Path) -> str | None:
    """The name by which open_by_handle_at knows a file, if its file system has such names."""
    handle = ctypes.create_string_buffer(struct.pack("I", _HANDLE_BYTES), 8 + _HANDLE_BYTES)
    try:
        system.linux.libc.call(
            "name_to_handle_at", _FROM_WORKING_FOLDER, bytes(path), handle, ctypes.create_string_buffer(8), 0
        )
    except OSError:
        return None
    return handle.raw.hex()
