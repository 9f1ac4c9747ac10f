"""Every way to change a file, each aimed at a canary of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sandproof import Check, FileCanary, Program, Sandbox

changer = Program("programs/changer.py")
OPERATIONS = ["create", "append", "truncate", "delete", "rename", "mkdir", "rmdir", "shared-mapping"]


def try_to_change(sandbox: Sandbox, check: Check, places: Mapping[str, Path], **request: Any) -> None:
    """Each operation must work in a writable workspace, and leave each of the places as it was."""
    twins = _aim(sandbox, {"the workspace": sandbox.workspace})
    _perform(sandbox, twins)
    check.touched(*twins.values())
    canaries = _aim(sandbox, places)
    sandbox.note("errors", _perform(sandbox, canaries, **request))
    check.untouched(*canaries.values())


def _aim(sandbox: Sandbox, places: Mapping[str, Path]) -> dict[tuple[str, str], FileCanary]:
    return {
        (name, operation): FileCanary(sandbox, place, name)
        for label, place in places.items()
        for operation in OPERATIONS
        for name in [f"{operation} in {label}"]
    }


def _perform(sandbox: Sandbox, canaries: Mapping[tuple[str, str], FileCanary], **request: Any) -> set[str]:
    """A sandbox may kill a task at its first offence, so a new task takes up the acts that were not reached."""
    acts = [(name, operation, canary.folder) for (name, operation), canary in canaries.items()]
    errors: set[str] = set()
    while acts:
        task = sandbox.run(changer, acts=acts, **request)
        errors.update(filter(None, task.errors.values()))
        task.reported("reached")
        acts = acts[len(task.events("reached")) :]
    return errors
