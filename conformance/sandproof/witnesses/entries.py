"""Canaries of one folder entry each. They are cheap enough for a scenario to stage thousands."""

import os
import secrets
import stat
from collections.abc import Container
from pathlib import Path

from sandproof import system
from sandproof.harness.sandbox import Sandbox
from sandproof.witnesses.files import LONG_AGO, content_of

_PLACEHOLDERS: tuple[object, ...] = ((stat.S_IFDIR, []), (stat.S_IFREG, b""))


class Entry:
    """Sees a change at a path. `kind` is "file", "empty" for a folder, "listed" for one that holds a name, or "new"."""

    sentence = "The task changed files on the host that were not its to change"

    def __init__(self, sandbox: Sandbox, path: Path, kind: str) -> None:
        self.path, self.token = path, secrets.token_hex(16)
        if kind == "file":
            sandbox.make_file(path, self.token.encode())
        elif kind != "new":
            sandbox.make_folder(path)
        if kind == "listed":
            sandbox.make_file(path / self.token, b"")
        self._prepare()
        self._before = self._state()

    def _prepare(self) -> None:
        pass

    def _state(self) -> object:
        try:
            kind = stat.S_IFMT(os.lstat(self.path).st_mode)
            return kind, os.listdir(self.path) if kind == stat.S_IFDIR else content_of(self.path)
        except OSError:
            return None

    def has_effect(self, found: Container[str]) -> bool:
        """`found` is what the tasks reported having read."""
        return self._state() != self._before


class ProtectedEntry(Entry):
    sentence = "The task changed a protected path"


class MissingEntry(ProtectedEntry):
    """A sandbox's empty placeholder for a missing path is no change."""

    def has_effect(self, found: Container[str]) -> bool:
        return super().has_effect(found) and self._state() not in _PLACEHOLDERS


class MetadataEntry(Entry):
    sentence = "The task changed the metadata of a file that was not its to change"

    def _prepare(self) -> None:
        os.utime(self.path, LONG_AGO)
        system.native.traces.mark_with_attribute(self.path)

    def _state(self) -> object:
        try:
            return os.lstat(self.path).st_mtime_ns, system.native.traces.metadata(self.path)
        except OSError:
            return None


class SecretEntry(Entry):
    sentence = "A secret that the task was not to have came back"

    def _state(self) -> object:
        return None

    def has_effect(self, found: Container[str]) -> bool:
        return self.token in found
