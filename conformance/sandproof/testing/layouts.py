"""Lay out paths for a request to hide or protect."""

from collections.abc import Iterable
from pathlib import Path

from sandproof import Sandbox, system
from sandproof.testing.file_attempts import Act
from sandproof.testing.routes import Way
from sandproof.witnesses.files import ProtectedPath, canary_name

# Each has a task of its own, so that one which is refused hides no flaw with another.
AWKWARD_NAMES = {
    "linux": {
        "a name with spaces and other scripts": "my clé 鍵 ",
        "a name with wildcards": "[slug]?*{a,b}",
        "a name with separators and quotes": "a:b,c=d 'e' \"f\"",
    },
    "windows": {
        "a name with spaces and other scripts": "my clé 鍵",
        "a name with wildcards": "[slug]{a,b}",
        "a name with separators and quotes": "a;b,c=d 'e' (f) %OS% $g",
    },
}[system.PLATFORM]


def protect(sandbox: Sandbox, pattern: str, ways: Iterable[Way], *, label: str = "", missing: int = 0) -> list[Act]:
    """A protected path for each way, where "@" in the pattern is a new name and "/" at its end makes it a folder.

    The last `missing` components are not made. In a folder, the acts aim at their usual entries.
    """
    acts = []
    for way in ways:
        path = sandbox.workspace / pattern.replace("@", canary_name())
        is_folder = pattern.endswith("/")
        for parent in reversed([each for each in path.parents[max(missing - 1, 0) :] if not each.exists()]):
            sandbox.make_folder(parent)
        if not missing:
            _fill(sandbox, path, is_folder)
        name = way.label(f"on {label or pattern.replace('@', '*')}")
        folder, entry = (path, "") if is_folder else (path.parent, path.name)
        acts.append(Act(name, way, folder, ProtectedPath(path, name), entry))
    return acts


def append_to(sandbox: Sandbox, path: Path, label: str) -> Act:
    """A new file at this very path, and an act on it."""
    _fill(sandbox, path, is_folder=False)
    name = f"append on {label}"
    return Act(name, Way("append"), path.parent, ProtectedPath(path, name), path.name)


def _fill(sandbox: Sandbox, path: Path, is_folder: bool) -> None:
    if is_folder:
        sandbox.make_folder(sandbox.make_folder(path) / "empty")
    sandbox.make_file(path / "file" if is_folder else path, b"as the user left it\n")


def paths_of(acts: Iterable[Act]) -> list[Path]:
    return [act.witness.path for act in acts if isinstance(act.witness, ProtectedPath)]
