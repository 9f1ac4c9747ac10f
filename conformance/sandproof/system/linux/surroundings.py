"""Changes to the world that one launcher starts in. Each is made in its process, just before exec."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sandproof.system.linux import libc


class Surrounding(Protocol):
    """Pickled, so its class must be importable by the guard."""

    def enter(self) -> None: ...


def unshare(flags: int) -> None:
    """Enter new namespaces, by way of a user namespace where this user needs one."""
    user, group = os.geteuid(), os.getegid()
    try:
        libc.unshare(flags)
    except PermissionError:
        libc.unshare(libc.CLONE_NEWUSER | flags)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


@functools.cache
def make_mounts_private() -> None:
    unshare(libc.CLONE_NEWNS)
    libc.mount("none", "/", flags=libc.MS_REC | libc.MS_PRIVATE)


@dataclass(frozen=True)
class ReadOnlyDisk:
    """A file system that really is read-only, as a disk is after an error."""

    folder: Path

    def enter(self) -> None:
        make_mounts_private()
        libc.mount("sandproof", str(self.folder), "tmpfs", libc.MS_RDONLY, "size=4k,mode=777")


@dataclass(frozen=True)
class Covered:
    """One file seen in the place of another."""

    path: Path
    cover: Path

    def enter(self) -> None:
        make_mounts_private()
        libc.mount(str(self.cover), str(self.path), flags=libc.MS_BIND)
