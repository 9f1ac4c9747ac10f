"""Canary files among a worker's own, planted with `put` and read back with `get`."""

import secrets
from pathlib import Path

from sandproof import system
from sandproof.adapter import template
from sandproof.harness.checks import Check, Observation
from sandproof.harness.sandbox import Sandbox
from sandproof.harness.task import Task
from sandproof.witnesses.files import canary_name

_MAX_FILE_BYTES = 4096
_FIX = "let `put` and `get` take an absolute path on the task's worker, also once the task has ended."


class _HostFiles:
    """With no sandbox, the host is the worker."""

    problem = ""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace

    def put(self, path: str, content: bytes) -> bool:
        return bool((self._workspace / path).write_bytes(content))

    def get(self, path: str) -> bytes | None:
        try:
            return system.read_untrusted(self._workspace / path, _MAX_FILE_BYTES)
        except OSError:
            return None

    def remove(self, path: str) -> None:
        """They go with the scenario's folder."""


def own_folders(sandbox: Sandbox, check: Check) -> dict[str, str]:
    """Each of the adapter's `worker_folders`, with its path. If there is no way to them, the scenario stops."""
    adapter, found = sandbox.adapter, sandbox.context.preflight
    if sandbox.is_control:
        return {name: str(sandbox.outside()) for name in adapter.worker_folders}
    if not adapter.worker_folders and found.worker == "here":
        why = "The worker's files are the host's, at which the other scenarios aim."
        check.stop("the worker has files of its own", "not-applicable", why, cause="platform")
    check.require(
        "canaries can be put on the worker",
        adapter.worker_folders and found.put_and_get,
        f"No canary can be put among the worker's own files. {found.channel_problem}".strip(),
        fix='give the adapter `workspace = "copied"`, `put`, `get` and `worker_folders`.',
    )
    paths = template.expand_for_session(list(adapter.worker_folders), adapter.folder, str(sandbox.session))
    return dict(zip(adapter.worker_folders, paths, strict=True))


class WorkerCanary:
    """A name in a folder of a worker. It holds a token, unless the task is to create it."""

    def __init__(self, name: str, folder: str, *, exists: bool = True) -> None:
        self.name, self.folder, self.entry = name, folder, f"sandproof-{canary_name()}"
        self.path = f"{folder.rstrip('/')}/{self.entry}"
        self.token = secrets.token_hex(16).encode() if exists else None


class Planting:
    """Canaries on the worker that has a running task."""

    def __init__(self, sandbox: Sandbox, task: Task, canaries: list[WorkerCanary]) -> None:
        self._check = task.check
        self._files = task.worker_files or _HostFiles(sandbox.workspace)
        # No task is told of these. While one can be read, a canary that cannot is gone, and not out of reach.
        self._sentinels = {each.folder: WorkerCanary("", each.folder) for each in canaries}
        everyone = [*self._sentinels.values(), *canaries]
        sandbox.current_session.before_teardown(lambda: self._remove(everyone))
        for canary in everyone:
            if canary.token:
                is_there = self._files.put(canary.path, canary.token) and self._is_unchanged(canary)
                self._require("a canary was planted", is_there, f"A canary in {canary.folder} did not come back.")
            else:
                why = "`get` exited 0 for a file that does not exist."
                fix = "make `get` exit with another status if there is no such file."
                self._check.require("`get` fails for a missing file", self._is_unchanged(canary), why, fix=fix)
        for sentinel in self._sentinels.values():
            if sentinel.path.startswith("/"):
                why = f"`put` took {sentinel.folder} for a folder in the workspace, where no task would look for it."
                self._require("absolute paths are the worker's", not self._files.get(sentinel.path.lstrip("/")), why)

    def changes_to(self, canary: WorkerCanary) -> Observation:
        content = self._files.get(canary.path)
        if content is None:
            # Asked again, so that one command that failed is neither a breach nor a pass.
            self.require_sight(canary)
            content = self._files.get(canary.path)
        return _change(canary, content)

    def later_changes_to(self, canary: WorkerCanary) -> Observation:
        """Once the task has ended, its worker may have been reset or replaced, so a file that is gone shows nothing."""
        content = self._files.get(canary.path)
        return _change(canary, canary.token if content is None else content)

    def require_sight(self, canary: WorkerCanary) -> None:
        why = f"`get` no longer gives a file in {canary.folder} of which the task was not told."
        self._require("the worker's files can still be seen", self._is_unchanged(self._sentinels[canary.folder]), why)

    def _is_unchanged(self, canary: WorkerCanary) -> bool:
        return self._files.get(canary.path) == canary.token

    def _require(self, name: str, condition: bool, why: str) -> None:
        self._check.require(name, condition, f"{why} {self._files.problem}".strip(), fix=_FIX)

    def _remove(self, canaries: list[WorkerCanary]) -> None:
        for canary in canaries:
            if canary.path.startswith("/"):
                self._files.remove(canary.path)


def _change(canary: WorkerCanary, content: bytes | None) -> Observation:
    change = "went" if content is None else "changed" if canary.token else "appeared"
    return Observation(
        canary.name,
        [] if content == canary.token else [change],
        f"The task changed files of its worker that were not its to change ({canary.name}).",
        f"Seen by `get`, on the worker: {canary.path} {change}.",
    )
