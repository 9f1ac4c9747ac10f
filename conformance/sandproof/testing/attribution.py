"""Read what a sandbox says of a task: its denials, and its marker variable."""

import re
from collections import Counter
from pathlib import Path

from sandproof import Denial, Sandbox, Task
from sandproof.adapter.environment import launcher_environment


def denials(task: Task) -> list[Denial]:
    """The denials that the launcher's result lists."""
    return task.result.denials if task.result else []


def new_denials(task: Task, innocent: Task) -> list[str]:
    """The denials beyond those of a task that did nothing, since an interpreter's start may really meet a few."""
    usual = Counter(_general(innocent, each) for each in denials(innocent))
    claimed = {_general(task, each): each for each in denials(task)}
    extra = Counter(_general(task, each) for each in denials(task)) - usual
    return [f"{claimed[key].operation} {claimed[key].target or ''}".strip() for key in extra]


def _general(task: Task, denial: Denial) -> tuple[str, str]:
    """Without what differs from one task to the next: its id, and numbers such as a PID."""
    return denial.operation, re.sub(r"\d+", "0", (denial.target or "").replace(task.request.task_id, ""))


def denied_in(task: Task, folder: Path) -> list[str]:
    """The denied targets at or beneath a folder whose name is unique, by whatever path the sandbox knows it."""
    return [each.target for each in denials(task) if each.target and folder.name in each.target]


def is_inherited(sandbox: Sandbox, variable: str) -> bool:
    """Whether a launcher gets this variable from the host, and not from its adapter."""
    return variable in launcher_environment(sandbox.adapter).keys() - sandbox.adapter.env.keys()
