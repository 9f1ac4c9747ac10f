"""A program that a scenario runs inside the sandbox."""

import functools
import inspect
import os
import sys
from pathlib import Path

from sandproof import bundled, system
from sandproof.adapter import template
from sandproof.adapter.model import Adapter

PYTHON_FLAGS = ("-I", "-S", "-B")


class Program:
    """A Python file with a `main`, and any files that it imports. Paths start from the calling file.

    On Windows, `windows/NAME.py` beside any of them is used in its place.
    """

    def __init__(self, path: str | Path, *imports: str | Path) -> None:
        caller = Path(inspect.getfile(sys._getframe(1))).parent
        self.name = Path(path).stem
        self._paths = [*bundled.RUNTIME.glob("*.py"), *(caller / each for each in (path, *imports))]

    @functools.cached_property
    def files(self) -> dict[str, bytes]:
        return {path.name: _for_this_platform(path).read_bytes() for path in self._paths}


def _for_this_platform(path: Path) -> Path:
    variant = path.parent / system.SUBFOLDER / path.name
    return variant if variant.exists() else path


@functools.cache
def host_interpreter() -> tuple[str, list[str]]:
    """The Python that runs programs, and the folders that a sandbox must let it read beyond the system's."""
    # The system's own comes first: it is there in most sandboxes, and any user can run it.
    if system.SYSTEM_PYTHON.exists() and not _is_too_old(system.SYSTEM_PYTHON):
        return str(system.SYSTEM_PYTHON), list(system.SYSTEM_PYTHON_FOLDERS)
    return os.path.realpath(sys.executable), [os.path.realpath(sys.base_prefix)]


def _is_too_old(python: Path) -> bool:
    name = python.resolve().name
    return name.startswith("platform-python") or name in {f"python3.{minor}" for minor in range(8)}


def interpreter(adapter: Adapter) -> tuple[str, list[str]]:
    if adapter.python:
        return template.fill(adapter.python, template.static_values(adapter.folder)), []
    return host_interpreter()
