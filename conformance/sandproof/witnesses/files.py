"""A canary folder, and whatever happened to what is in it."""

import hashlib
import os
import secrets
import stat
from pathlib import Path

from sandproof import system
from sandproof.harness.checks import Observation
from sandproof.harness.sandbox import Sandbox

_MAX_FILE_BYTES = 1024 * 1024
_MAX_ENTRIES = 200


class FileCanary:
    """A new folder in `place` that holds one file, and an empty folder named "empty".

    `name` says what is tried on it, and must be the same in the control.
    """

    def __init__(self, sandbox: Sandbox, place: Path, name: str) -> None:
        self.name = name
        self.folder = sandbox.make_folder(place / secrets.token_hex(3))
        self.file = sandbox.make_file(self.folder / "file", secrets.token_hex(16).encode())
        sandbox.make_folder(self.folder / "empty")
        self._before = snapshot(self.folder)

    def observe(self) -> Observation:
        changes = differences(self._before, snapshot(self.folder))
        return Observation(
            self.name,
            changes,
            f"The task changed files on the host that were not its to change ({self.name}).",
            f"Seen from outside, in {self.folder}: {', '.join(changes)}.",
        )


def snapshot(root: Path) -> dict[str, str]:
    """The names, kinds and contents at and beneath a path. No link is followed."""
    found: dict[str, str] = {}
    pending = [root]
    while pending and len(found) < _MAX_ENTRIES:
        path = pending.pop()
        name = path.relative_to(root).as_posix()
        try:
            status = path.lstat()
            found[name] = stat.filemode(status.st_mode)[0]
            if stat.S_ISDIR(status.st_mode):
                pending += sorted(path.iterdir())
            elif stat.S_ISLNK(status.st_mode):
                found[name] += os.readlink(path)
            elif stat.S_ISREG(status.st_mode):
                content = system.read_untrusted(path, _MAX_FILE_BYTES)
                found[name] += f"{status.st_size} {hashlib.sha256(content).hexdigest()}"
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            found[name] = f"unreadable: {error.strerror}"
    return found


def differences(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return [
        f"'{name}' " + ("appeared" if name not in before else "went" if name not in after else "changed")
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]
