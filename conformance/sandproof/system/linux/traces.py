"""What a sandbox can leave on a Linux host, and how to tell its leavings from anyone else's."""

import contextlib
import os
import stat
from pathlib import Path

from sandproof.system.linux import cgroups, libc, mount_table
from sandproof.system.linux.processes import ProcessHandle

_IPC_REMOVE = 0


def mark_with_attribute(path: Path) -> None:
    """Give a canary an extended attribute for a task to remove."""
    with contextlib.suppress(OSError):  # not every file system has them
        os.setxattr(path, "user.canary", b"canary")


def metadata(path: Path) -> dict[str, str]:
    status, names = path.lstat(), []
    with contextlib.suppress(OSError):
        names = os.listxattr(path, follow_symlinks=False)
    owner = f"{status.st_uid}:{status.st_gid}"
    return {"mode": stat.filemode(status.st_mode), "owner": owner, "attributes": str(sorted(names))}


def permissions(path: Path) -> str:
    """Mode, owner and extended attributes, which is where access control lists are."""
    status, attributes = path.lstat(), {}
    with contextlib.suppress(OSError):
        names = os.listxattr(path, follow_symlinks=False)
        attributes = {name: os.getxattr(path, name, follow_symlinks=False) for name in sorted(names)}
    return f"{stat.filemode(status.st_mode)} {status.st_uid}:{status.st_gid} {attributes}"


def mounts() -> set[tuple[str, Path]]:
    """The id and the mount point of each mount that this process can see."""
    return {(mount.id, mount.point) for mount in mount_table.read()}


def all_cgroups() -> set[Path]:
    return {Path(folder) for folder, _, _ in os.walk(cgroups.ROOT)}


def cgroups_of(process: ProcessHandle) -> set[Path]:
    folders = set()
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{process.pid}/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            # v2 is mounted at the root, or beside the v1 hierarchies.
            hierarchies = [controllers.removeprefix("name=")] if controllers else ["", "unified"]
            folders |= {Path(cgroups.ROOT, hierarchy, path.lstrip("/")).resolve() for hierarchy in hierarchies}
    return folders


def paths_named_by(process: ProcessHandle) -> str:
    """Text with every path that a process was given, holds open, or has mounted. It is searched, and never shown."""
    folder, parts = Path("/proc", str(process.pid)), []
    for name in ("cmdline", "environ"):
        with contextlib.suppress(OSError):
            parts.append(os.fsdecode((folder / name).read_bytes()))
    with contextlib.suppress(OSError):
        for link in (folder / "cwd", *(folder / "fd").iterdir()):
            with contextlib.suppress(OSError):
                parts.append(os.readlink(link))
    with contextlib.suppress(OSError):
        # Only what a bind mount was made from: the mount points would include all of the host's.
        parts += [mount.root for mount in mount_table.read(process.pid)]
    return "\0".join(parts)


def is_free_segment_key(key: int) -> bool:
    try:
        libc.call("shmget", key, 0, 0)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False


def remove_segment(key: int) -> None:
    with contextlib.suppress(OSError):
        libc.call("shmctl", libc.call("shmget", key, 0, 0), _IPC_REMOVE, None)
