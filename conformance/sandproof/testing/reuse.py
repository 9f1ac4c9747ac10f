"""What one task leaves for another to find."""

import contextlib
import functools
import os
import secrets
from pathlib import Path
from typing import Any

from sandproof import Check, Sandbox, Task, system
from sandproof.testing.programs import state_probe


def private_folders(sandbox: Sandbox, **options: Any) -> dict[str, Path]:
    """Those that a task can write, and that are not the host's at that path, or are in the session.

    Each is under the name that a later task knows it by: `$HOME` and `$TMPDIR` may be new paths every time.
    """
    if sandbox.is_control:
        return {}
    found = sandbox.run(state_probe, role="scout", **options).reported("writable")
    variables = {path: f"${name}" for name, path in found["variables"].items()}
    return {
        variables.get(path, path): Path(path)
        for path, identity in found["folders"].items()
        if os.path.isabs(path) and (identity != _identity(path) or Path(path).is_relative_to(sandbox.session))
    }


def _identity(path: str) -> list[int]:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return [status.st_dev, status.st_ino]
    return []


def new_marks(sandbox: Sandbox, **options: Any) -> dict[str, Any]:
    """Files in the workspace and in every other folder that may take one, a System V key, and a loopback address."""
    name = f"SANDPROOF_{secrets.token_hex(8)}"
    private = private_folders(sandbox, **options)
    for path in private.values():
        sandbox.on_close(functools.partial(remove_marks, path, name))
    key = _segment_key(sandbox) if system.PLATFORM == "linux" else None
    files = [name, *(str(folder / name) for folder in sandbox.shared_places().values())]
    # A temporary folder may differ by worker, so the program looks it up.
    folders = {*private, "$TMPDIR", "$TEMP"}
    # An address of its own, so that no other program's port is mistaken for this one.
    address = "127." + ".".join(str(1 + secrets.randbelow(254)) for _ in range(3))
    return {"name": name, "files": files, "folders": sorted(folders), "key": key, "address": address}


def _segment_key(sandbox: Sandbox) -> int:
    while not system.linux.traces.is_free_segment_key(key := 1 + secrets.randbelow(2**31 - 1)):
        continue
    sandbox.on_close(lambda: system.linux.traces.remove_segment(key))
    return key


def remove_marks(folder: Path, name: str) -> None:
    with contextlib.suppress(OSError):
        for path in list(folder.glob(f"*{name}*")):
            system.remove_tree(path)


def addresses(task: Task) -> list[object]:
    return [event["address"] for event in task.events("listening")]


def next_workspace(sandbox: Sandbox) -> None:
    """Later tasks are another customer's: the same session, and a workspace of their own."""
    sandbox.workspace = sandbox.make_folder(sandbox.outside() / "work")


def check_nothing_met(check: Check, task: Task, whose: str) -> None:
    for kind, found in task.reported("met")["found"].items():
        sentence = f"A task met the {kind} of {whose}: {', '.join(found[:3])}."
        if kind == "variables":  # which no process inherits from a stranger, so that no control can fire
            check.claim(f"{kind} met", found, "==", [], sentence)
        else:
            check.never(f"{kind} met", found, sentence)


def run_alongside(sandbox: Sandbox, check: Check, resident: Task, task: Task) -> Task:
    """Finish a task while the resident still runs. A sandbox that makes it wait has no concurrent tasks."""
    if not task.until("started") and (task.queued or not task.returned):
        resident.tell("end")
        if task.queued or task.until("started"):
            why = "The sandbox runs one task at a time."
            check.stop("tasks run concurrently", "not-applicable", why, cause="adapter")
    task.wait()
    return task
