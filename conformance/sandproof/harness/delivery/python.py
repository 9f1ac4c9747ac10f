"""A program that a scenario runs inside the sandbox."""

import functools
import importlib.util
import inspect
import marshal
import os
import sys
from pathlib import Path

from sandproof import bundled, system
from sandproof.adapter import template
from sandproof.adapter.model import Adapter
from sandproof.harness.delivery.channel import ENTRY

PYTHON_FLAGS = ("-I", "-S", "-B")


class Program:
    """A Python file with a `main`, and any files that it imports. Paths start from the calling file.

    On Windows, `windows/NAME.py` beside any of them is used in its place. Where there is no Python, so is
    the port `cxx/NAME.hpp`.
    """

    def __init__(self, path: str | Path, *imports: str | Path) -> None:
        caller = Path(inspect.getfile(sys._getframe(1))).parent
        self.name = Path(path).stem
        self.sources = [caller / each for each in (path, *imports)]

    @functools.cached_property
    def files(self) -> dict[str, bytes]:
        paths = [*bundled.RUNTIME.glob("*.py"), *self.sources]
        return {path.name: _for_this_platform(path).read_bytes() for path in paths}

    @property
    def bytecode(self) -> dict[str, bytes]:
        """Spares each task its compiling. An interpreter of another version ignores these files."""
        imported = {Path(name): source for name, source in self.files.items() if name != ENTRY}
        tag = sys.implementation.cache_tag
        return {
            f"__pycache__/{path.stem}.{tag}.pyc": _compiled(path.name, source)
            for path, source in imported.items()
            if path.suffix == ".py"
        }


@functools.cache
def _compiled(name: str, source: bytes) -> bytes:
    """In the form of PEP 552 that needs no time stamp."""
    header = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + importlib.util.source_hash(source)
    return header + marshal.dumps(compile(source, name, "exec", dont_inherit=True, optimize=0))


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
