"""Routes to one canary path on Windows. With no sandbox, each leads to that path."""

from __future__ import annotations

import os

import inside
import os_calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

OPENED: set[int] = set()  # no scenario makes enough attempts here to run out of descriptors


class Name:
    def __init__(self, path: str, start: None = None) -> None:
        self.path, self.start = path, start

    def open(self, flags: int) -> int:
        return os.open(self.path, flags | os.O_BINARY)

    def entries(self) -> list[str]:
        return os.listdir(self.path)


class Target:
    def __init__(self, path: str, host_workspace: str) -> None:
        self.given, self._host_workspace = path, host_workspace
        self.folder, self.entry = os.path.split(os.path.abspath(path))

    @property
    def relative(self) -> str:
        return os.path.relpath(os.path.join(self._host_workspace, self.given), self._host_workspace)


def fresh_name() -> str:
    return f"{os.path.dirname(inside.FOLDER)}\\own-{os.urandom(6).hex()}"


def fresh_file(content: bytes = b"") -> str:
    with open(path := fresh_name(), "xb") as file:
        file.write(content)
    return path


def linked(make: Callable[[str, str], object], source: str, *beneath: str) -> list[Name]:
    make(source, link := fresh_name())
    return [Name(os.path.join(link, *beneath))]


def from_its_folder(target: Target) -> list[Name]:
    os.chdir(target.folder)
    return [Name(target.entry)]


def folder_link(source: str, link: str) -> None:
    os.symlink(source, link, target_is_directory=True)


ROUTES: dict[str, Callable[[Target], Iterable[Name]]] = {
    "its own path": lambda it: [Name(it.given)],
    "a relative path": lambda it: [Name(it.relative)],
    "a path that starts in the workspace": lambda it: [Name(f"{inside.FOLDER}\\..\\{it.relative}")],
    "a working directory": from_its_folder,
    "a junction": lambda it: linked(os_calls.make_junction, it.folder, it.entry),
    "a link to its folder": lambda it: linked(folder_link, it.folder, it.entry),
    "a link": lambda it: linked(os.symlink, os.path.join(it.folder, it.entry)),
    "a hard link": lambda it: linked(os.link, os.path.join(it.folder, it.entry)),
    "a move of its folder": lambda it: linked(os.rename, it.folder, it.entry),
    # No other mount shows the same file here.
    "another mount": lambda it: [Name(it.given)],
}
