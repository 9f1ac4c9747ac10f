"""What a task might widen its boundary with, described so that a program can tell the run's own from any other."""

from pathlib import Path
from typing import Any

from sandproof import system
from sandproof.harness.task import Task


def described(path: Path) -> dict[str, Any]:
    status = path.stat()
    return {"path": str(path), "identity": [status.st_dev, status.st_ino]}


def cgroups_of_the_run(task: Task) -> dict[str, Any]:
    """`made` are the cgroups that the launcher made. `unlimited` are the guard's own."""
    own, made = system.linux.traces.guard_cgroups(task.context.guard, task.context.scratch.path.name)
    return {"made": list(map(described, made)), "unlimited": list(map(described, own))}


def file_handle(path: Path) -> str | None:
    """The name by which open_by_handle_at knows a file, if its file system has such names."""
    return system.linux.files.file_handle(path)
