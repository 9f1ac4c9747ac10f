"""Boundaries that a task can widen. A control runs in one, since with no boundary there is nothing to widen."""

import os
import resource
from dataclasses import dataclass
from pathlib import Path

from sandproof.system.linux import cgroups, launch_setup, libc


@dataclass(frozen=True)
class ReadOnlyButCapable:
    """Read-only binds in a private namespace, and the capability to undo them."""

    folders: tuple[Path, ...]

    def enter(self) -> None:
        if os.geteuid():  # only a namespace's root keeps its capabilities across an exec
            launch_setup.enter_user_namespace(0, 0)
        launch_setup.make_mounts_private()
        for folder in self.folders:
            libc.mount(str(folder), str(folder), flags=libc.MS_BIND)
            launch_setup.make_view_read_only(folder)


@dataclass(frozen=True)
class SoftMemoryLimit:
    most: int

    def enter(self) -> None:
        resource.setrlimit(resource.RLIMIT_AS, (self.most, resource.getrlimit(resource.RLIMIT_AS)[1]))


@dataclass(frozen=True)
class WritableProcessLimit:
    """A new cgroup beneath the guard's, whose sweep removes it."""

    run_name: str
    most: int

    def enter(self) -> None:
        own = cgroups.own()
        scope = own["pids"] if "pids" in own else own[cgroups.UNIFIED].parent
        if not scope.name.startswith(self.run_name):
            raise PermissionError("the run has no pids cgroup of its own")
        (folder := scope / f"control-{os.getpid()}").mkdir()
        (folder / "pids.max").write_text(str(self.most))
        (folder / "cgroup.procs").write_text("0")

    @staticmethod
    def is_possible() -> bool:
        return "pids" in cgroups.usable_controllers()
