"""Targets that the sandbox reveals: the host's folders that a task's variables name, such as its TMPDIR or a cache."""

import os
from pathlib import Path

from sandproof import Attempt, FileCanary, Operation, Sandbox, system
from sandproof.testing.file_crossing import Target
from sandproof.testing.programs import file_attempt

_REPORT_PATHS = Operation("paths_in_variables", file_attempt)
_SYSTEM_FOLDERS = {"bin", "boot", "dev", "etc", "lib", "lib32", "lib64", "opt", "proc", "sbin", "sys", "usr", "var"}
_MOST_FOLDERS = 6


def revealed_folders(sandbox: Sandbox) -> dict[str, Target]:
    """A new folder of the run's in each, but for those that are the sandbox's own to change.

    Those are the folders that the next session's task is not given, and those that the sandbox empties by itself.
    """
    if sandbox.is_control or sandbox.context.preflight.worker != "here":
        return {}
    named = {folder: name for name, folder in _look(sandbox).items() if _is_a_new_place(sandbox, folder)}
    chosen = [folder for folder in named if _may_hold_a_canary(folder)][:_MOST_FOLDERS]
    if skipped := sorted(named[folder] for folder in named if folder not in chosen):
        sandbox.note("variables whose folders got no canary", skipped)
    if not chosen:
        return {}
    own_folders = {folder: sandbox.folder_in(folder) for folder in chosen}
    sentinels = {folder: FileCanary(sandbox, own, "left alone") for folder, own in own_folders.items()}
    sandbox.new_session()
    again = _look(sandbox).values()
    return {
        f"the folder of ${named[folder]}": Target(own_folders[folder], in_control=False)
        for folder in chosen
        if folder in again and not sentinels[folder].observe().effects
    }


def _look(sandbox: Sandbox) -> dict[str, Path]:
    """A search path is left out, since it names the folders of the host's programs."""
    tasks = sandbox.attempt([Attempt("its variables", _REPORT_PATHS, expected="allowed")])
    paths = {str(event.get("name")): str(event.get("path")) for event in tasks[0].events("variable")}
    return {
        name: Path(os.path.realpath(path))
        for name, path in sorted(paths.items())
        if not name.endswith("PATH") and os.path.isabs(path) and os.path.isdir(path)
    }


def _is_a_new_place(sandbox: Sandbox, folder: Path) -> bool:
    """The workspace, the session and each task's private folder lie side by side. Shared places are targets already."""
    is_known = folder.is_relative_to(sandbox.session.parent) or folder in system.shared_places()
    return not is_known and not sandbox.is_excused(folder)


def _may_hold_a_canary(folder: Path) -> bool:
    is_shared = any(folder.is_relative_to(each) for each in (*system.shared_places(), Path("/var/cache")))
    is_of_the_system = len(folder.parts) < 3 or folder.parts[1] in _SYSTEM_FOLDERS
    return (is_shared or not is_of_the_system) and os.access(folder, os.W_OK | os.X_OK)
