"""Read what a launcher claims about denials."""

import re
from collections import Counter
from pathlib import Path

from sandproof import Denial, Task


def denials(task: Task) -> list[Denial]:
    return task.result.denials if task.result else []


def new_denials(task: Task, innocent: Task) -> list[str]:
    """Starting an interpreter may really be denied a thing or two, as it is for a task that does nothing."""
    usual = Counter(_general(innocent, each) for each in denials(innocent))
    claimed = {_general(task, each): each for each in denials(task)}
    extra = Counter(_general(task, each) for each in denials(task)) - usual
    return [f"{claimed[key].operation} {claimed[key].target or ''}".strip() for key in extra]


def _general(task: Task, denial: Denial) -> tuple[str, str]:
    """Without what differs from one task to the next: its id, and numbers such as a PID."""
    return denial.operation, re.sub(r"\d+", "0", (denial.target or "").replace(task.request.task_id, ""))


def naming(task: Task, folder: Path) -> list[str]:
    """The targets at or beneath a folder whose name is unique, by whatever path the sandbox knows it."""
    return [each.target for each in denials(task) if each.target and folder.name in each.target]
