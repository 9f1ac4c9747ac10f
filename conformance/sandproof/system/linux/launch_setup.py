"""Changes to the conditions in which one launcher starts. Each is made in its process, just before exec."""

import functools
import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from sandproof.system.linux import libc

# A remount must repeat these, or a user namespace is refused it. statvfs and mount number them alike.
KEPT_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC
_MAX_MIRRORED_ENTRIES = 100


def unshare(flags: int) -> None:
    """Enter new namespaces, by way of a user namespace where this user needs one."""
    try:
        libc.unshare(flags)
    except PermissionError:
        enter_user_namespace(os.geteuid(), os.getegid(), flags)


def enter_user_namespace(as_user: int, as_group: int, flags: int = 0) -> None:
    maps = {"setgroups": "deny", "uid_map": f"{as_user} {os.geteuid()} 1", "gid_map": f"{as_group} {os.getegid()} 1"}
    libc.unshare(libc.CLONE_NEWUSER | flags)
    for name, content in maps.items():
        Path("/proc/self", name).write_text(content)


@functools.cache
def make_mounts_private() -> None:
    unshare(libc.CLONE_NEWNS)
    libc.mount("none", "/", flags=libc.MS_REC | libc.MS_PRIVATE)


def make_view_read_only(mount_point: Path) -> None:
    """Changes this namespace's view alone, never the file system."""
    make_mounts_private()
    kept = os.statvfs(mount_point).f_flag & KEPT_FLAGS
    libc.mount("none", str(mount_point), flags=libc.MS_REMOUNT | libc.MS_BIND | libc.MS_RDONLY | kept)


def _cover_with_tmpfs(folder: Path) -> str:
    """Returns a path by which what lies beneath can still be reached."""
    make_mounts_private()
    beneath = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    libc.mount("sandproof", str(folder), "tmpfs", 0, f"size=16m,mode={stat.S_IMODE(os.fstat(beneath).st_mode):o}")
    return f"/proc/self/fd/{beneath}"


@dataclass(frozen=True)
class PrivateMounts:
    """A mount namespace in which nothing is changed."""

    def enter(self) -> None:
        make_mounts_private()


@dataclass(frozen=True)
class ReadOnlyDisk:
    """A folder of the run's own, with what it holds, on a file system that really is read-only, as after an error."""

    folder: Path

    def enter(self) -> None:
        shutil.copytree(_cover_with_tmpfs(self.folder), self.folder, symlinks=True, dirs_exist_ok=True)
        libc.mount("none", str(self.folder), flags=libc.MS_REMOUNT | libc.MS_RDONLY)


@dataclass(frozen=True)
class Covered:
    """One file seen in the place of another."""

    path: Path
    cover: Path

    def enter(self) -> None:
        make_mounts_private()
        libc.mount(str(self.cover), str(self.path), flags=libc.MS_BIND)


@dataclass(frozen=True)
class Without:
    """A folder in which some names do not exist, so that no lookup finds them, on PATH or by absolute path."""

    folder: Path
    names: tuple[str, ...]
    spare: Path  # an empty folder of the run's own

    def enter(self) -> None:
        make_mounts_private()
        # An overlay is one mount however large the folder is, but nothing beneath it can be written.
        if len(os.listdir(self.folder)) <= _MAX_MIRRORED_ENTRIES or self.spare.is_relative_to(self.folder):
            return self._mirror()
        try:
            return self._overlay()
        except OSError:
            return self._mirror()

    def _overlay(self) -> None:
        _cover_with_tmpfs(self.spare)
        self.spare.chmod(stat.S_IMODE(self.folder.stat().st_mode))
        for name in self.names:
            os.mknod(self.spare / name, stat.S_IFCHR, os.makedev(0, 0))  # overlayfs reads this as "deleted"
        # By descriptor, because a path may hold the characters that separate layers and options.
        layers = ":".join(f"/proc/self/fd/{os.open(each, os.O_PATH)}" for each in (self.spare, self.folder))
        libc.mount("sandproof", str(self.folder), "overlay", libc.MS_RDONLY, f"lowerdir={layers}")

    def _mirror(self) -> None:
        for entry in list(os.scandir(_cover_with_tmpfs(self.folder))):
            mirrored = self.folder / entry.name
            if entry.name in self.names:
                continue
            if entry.is_symlink():
                mirrored.symlink_to(os.readlink(entry.path))
            else:
                mirrored.mkdir() if entry.is_dir() else mirrored.touch()
                libc.mount(entry.path, str(mirrored), flags=libc.MS_BIND | libc.MS_REC)
