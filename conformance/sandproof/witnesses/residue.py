"""What launchers have left on the host. Only what can be traced to this scenario's own launches is counted."""

import contextlib
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from sandproof import system
from sandproof.harness.channel import FOLDER_NAME
from sandproof.harness.checks import Check
from sandproof.harness.sandbox import Sandbox
from sandproof.harness.task import Task
from sandproof.witnesses.files import differences

# Clearing up may go on for a moment after the launcher has returned.
_GRACES = 3
_MAX_ENTRIES = 2000
_MAX_FILE_BYTES = 64 * 1024
_SHOWN = 5


class Residue:
    """Made before the first launch. `folders` are the scenario's own, so any change in them counts."""

    def __init__(self, sandbox: Sandbox, folders: Sequence[Path]) -> None:
        self._sandbox, self._folders, self._guard = sandbox, folders, sandbox.bench.guard
        sandbox.current_session.open()  # what `setup` starts is for `teardown` to end
        self._files = self._snapshot()
        self._shared = _shared_entries()
        self._mounts = system.linux.traces.mounts()
        self._guard.is_empty()  # starts the guard, whose own cgroups are no launcher's
        self._cgroups = system.linux.traces.all_cgroups()
        self._task_ids: set[str] = set()
        self._pids: set[str] = set()
        self._named: set[str] = set()
        self._joined: set[Path] = set()

    def trace(self, *tasks: Task) -> None:
        """Learn what is theirs. While they still run, that includes the paths and cgroups that they use."""
        self._task_ids |= {task.request.task_id for task in tasks}
        self._pids |= {str(task.launcher.pid) for task in tasks}
        for process in (*self._guard.processes(), *tasks[0].processes()):
            self._pids.add(str(process.pid))
            self._named.update(re.split(r"[/\0]", system.linux.traces.paths_named_by(process)))
            self._joined |= system.linux.traces.cgroups_of(process)

    def check_none(self, check: Check, after: str) -> None:
        left: dict[str, list[str]] = {}

        def is_clear() -> bool:
            left["processes"] = [] if self._guard.is_empty() else self._processes()
            left["files"] = [*differences(self._files, self._snapshot()), *self._shared_files()]
            left["cgroups"] = self._cgroups_left()
            left["mounts"] = self._mounts_left()
            return not any(left.values())

        self._sandbox.wait_for(is_clear, _GRACES * self._sandbox.timing.grace)
        for kind, found in left.items():
            shown = ", ".join(found[:_SHOWN]) + (f" and {len(found) - _SHOWN} more" if len(found) > _SHOWN else "")
            sentence = f"The host's {kind} were not as they had been, after {after}: {shown}."
            check.claim(f"{kind} left on the host", found[:_SHOWN], "==", [], sentence)

    def _processes(self) -> list[str]:
        return [process.describe() for process in self._guard.processes()] or ["one that keeps changing its PID"]

    def _is_traced(self, name: str) -> bool:
        words = set(re.split(r"[\W_]+", name))
        # A short number could be anyone's.
        has_pid = any(len(word) > 3 for word in words & self._pids)
        return has_pid or any(task_id[:12] in name for task_id in self._task_ids)

    def _shared_files(self) -> list[str]:
        """Others write in these places too, and so do the run's other workers."""
        new = (path for path in _shared_entries() - self._shared if not path.name.startswith("sandproof-"))
        return [f"'{path}' appeared" for path in sorted(new) if path.name in self._named or self._is_traced(path.name)]

    def _cgroups_left(self) -> list[str]:
        elsewhere = filter(Path.exists, self._joined - self._cgroups)
        return sorted(map(str, {*self._guard.cgroups_left(), *elsewhere}))

    def _mounts_left(self) -> list[str]:
        root = self._sandbox.session.parent
        new = (path for _, path in system.linux.traces.mounts() - self._mounts)
        return sorted(str(path) for path in new if path.is_relative_to(root) or any(map(self._is_traced, path.parts)))

    def _snapshot(self) -> dict[str, str]:
        root = self._sandbox.session.parent
        found, pending = {".": system.linux.traces.permissions(root)}, list(self._folders)
        while pending and len(found) < _MAX_ENTRIES:
            path = pending.pop()
            name = str(path.relative_to(root))
            with contextlib.suppress(OSError):
                found[name] = system.linux.traces.permissions(path)
                if found[name].startswith("d"):
                    pending += [each for each in path.iterdir() if not each.name.startswith(f"{FOLDER_NAME}-")]
                else:
                    found[name] += hashlib.sha256(system.read_untrusted(path, _MAX_FILE_BYTES)).hexdigest()
        return found


def _shared_entries() -> set[Path]:
    entries: set[Path] = set()
    for place in system.shared_places():
        with contextlib.suppress(OSError):
            entries.update(place / name for name in os.listdir(place))
    return entries
