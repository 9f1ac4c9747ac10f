"""Give launchers a cgroup of the run's own, so that whatever they make beneath it can be found and removed."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from sandproof.system.linux import mount_table
from sandproof.system.linux.processes import open_handles

# Names a cgroup v2 folder that is delegated to whoever reads it, and that holds no process itself.
VARIABLE = "SANDPROOF_CGROUP"
ROOT = "/sys/fs/cgroup"
UNIFIED = "v2"
_V2_CONTROLLERS = ("pids", "memory")
_REMOVAL_SECONDS = 5


def own() -> dict[str, Path]:
    """This process's cgroup folders, by v1 controller and under UNIFIED."""
    memberships: dict[str, Path] = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        memberships |= dict.fromkeys((controllers or UNIFIED).split(","), Path(path))
    folders = {}
    for mount in mount_table.read():
        for name in {"cgroup2": [UNIFIED], "cgroup": mount.options}.get(mount.kind, []):
            if name in memberships and memberships[name].is_relative_to(mount.root):
                folders[name] = mount.point / memberships[name].relative_to(mount.root)
    return folders


def parents() -> dict[str, Path]:
    """The folders beneath which this process may make cgroups."""
    folders = own() | ({UNIFIED: Path(os.environ[VARIABLE])} if os.environ.get(VARIABLE) else {})
    return {name: folder for name, folder in folders.items() if os.access(folder / "cgroup.procs", os.W_OK)}


def usable_controllers() -> set[str]:
    folders = parents()
    enabled = _words(folders[UNIFIED] / "cgroup.subtree_control") if UNIFIED in folders else []
    return {*folders, *enabled}


def _words(path: Path) -> list[str]:
    return path.read_text().split()


def _join(folder: Path) -> None:
    (folder / "cgroup.procs").write_text("0")


def _offered(folder: Path) -> list[str]:
    return [name for name in _V2_CONTROLLERS if name in _words(folder / "cgroup.controllers")]


def _switch(folder: Path, sign: str, controllers: list[str]) -> None:
    if controllers:
        (folder / "cgroup.subtree_control").write_text(" ".join(sign + name for name in controllers))


@contextlib.contextmanager
def delegation() -> Iterator[None]:
    """Make use of a v2 cgroup in which this process is alone, as it is in a scope made for it.

    A cgroup that holds a process cannot hand controllers to its children, so the process steps into a leaf.
    """
    home = None if os.environ.get(VARIABLE) else parents().get(UNIFIED)
    with contextlib.ExitStack() as undo:
        if home and _offered(home) and _words(home / "cgroup.procs") == [str(os.getpid())]:
            leaf = home / f"sandproof-harness-{os.getpid()}"
            undo.callback(_quietly_leave, leaf, home)
            with contextlib.suppress(OSError):
                leaf.mkdir()
                _join(leaf)
                _switch(home, "+", _offered(home))
                os.environ[VARIABLE] = str(home)
                undo.callback(os.environ.pop, VARIABLE)
        yield


def _quietly_leave(leaf: Path, home: Path) -> None:
    # If a straggler holds the leaf, it goes when its scope does.
    with contextlib.suppress(OSError):
        _switch(home, "-", _offered(home))
        _join(home)
        leaf.rmdir()


class CgroupScope:
    """A cgroup in each hierarchy that allows one, holding this process and all that it starts.

    Container runtimes make a cgroup in every v1 hierarchy, so none is left out.
    """

    def __init__(self, name: str) -> None:
        self._homes = own()
        self.folders = {hierarchy: parent / name for hierarchy, parent in parents().items()}
        self._leaf: Path | None = None

    def enter(self) -> None:
        for hierarchy, folder in list(self.folders.items()):
            try:
                folder.mkdir(exist_ok=True)  # two v1 controllers may share a hierarchy
                if hierarchy == UNIFIED:
                    _switch(folder, "+", _offered(folder))
                    self._leaf = folder / "launchers"
                    self._leaf.mkdir()
                if hierarchy == "cpuset":  # under v1 a new one has no CPU, and takes no process
                    for name in ("cpuset.cpus", "cpuset.mems"):
                        (folder / name).write_text((folder.parent / name).read_text())
                _join(self._leaf if hierarchy == UNIFIED and self._leaf else folder)
            except OSError:
                remove(self.folders.pop(hierarchy))

    def environment(self) -> dict[str, str]:
        return {VARIABLE: str(self.folders[UNIFIED])} if UNIFIED in self.folders else {}

    def made_by_launchers(self) -> list[Path]:
        folders = {*self.folders.values(), *filter(None, [self._leaf])}
        return [child for folder in folders for child in _children(folder) if child != self._leaf]

    def leave(self) -> None:
        for hierarchy, folder in self.folders.items():
            with contextlib.suppress(OSError):
                _join(self._homes[hierarchy])
            remove(folder)


def _children(folder: Path) -> list[Path]:
    try:
        return [Path(entry.path) for entry in os.scandir(folder) if entry.is_dir()]
    except OSError:
        return []


def thaw(folder: Path) -> None:
    """Under the v1 freezer even SIGKILL waits."""
    if (state := folder / "freezer.state").exists():
        with contextlib.suppress(OSError):
            state.write_text("THAWED")
        for child in _children(folder):
            thaw(child)


def remove(folder: Path) -> None:
    """Remove a cgroup that the run made, with all that is in it and beneath it."""
    thaw(folder)
    for child in _children(folder):
        remove(child)
    deadline = time.monotonic() + _REMOVAL_SECONDS
    while folder.exists() and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            members = {int(pid) for pid in _words(folder / "cgroup.procs")}
            if os.getpid() in members:
                return
            handles = open_handles(members)
            still_members = _words(folder / "cgroup.procs")
            for member in handles:
                if str(member.pid) in still_members:
                    member.kill()
            folder.rmdir()
            return
        time.sleep(0.01)
