"""The one seam between sandproof and the operating system. Nothing else asks which one it is on.

The names below mean the same on both. What only one of them has is `system.linux.MODULE` or
`system.windows.MODULE`: it is imported on first use, so a scenario that is bound to one platform is listed on both.
`system.native` is whichever of those two this is, for the modules that both have and few callers need.
"""

import sys

from sandproof.errors import UsageError
from sandproof.system import linux, windows

if sys.platform == "linux":
    from os.path import islink as is_link
    from shlex import join as quote

    from sandproof.system import linux as native
    from sandproof.system.linux.cgroups import delegation
    from sandproof.system.linux.files import kinds_of_link, read_untrusted, remove_tree, size_of, write_untrusted
    from sandproof.system.linux.guard import Guard, Launcher, Overdue, await_guards
    from sandproof.system.linux.host import (
        ESSENTIAL_VARIABLES,
        SCRATCH_ROOT,
        SYSTEM_PYTHON,
        facts,
        findings,
        inherited_as,
        now_in_ticks,
        reference_findings,
        refusal_finding,
        shared_places,
        user_id,
    )
    from sandproof.system.linux.launch_setup import LaunchSetup
    from sandproof.system.linux.processes import ProcessHandle, running

    PLATFORM, SUBFOLDER, HAS_PRIVATE_MOUNTS = "linux", "", True
    SYSTEM_PYTHON_FOLDERS: tuple[str, ...] = ()
elif sys.platform == "win32":
    from contextlib import nullcontext as delegation
    from subprocess import list2cmdline as quote

    from sandproof.system import windows as native
    from sandproof.system.windows.files import (
        is_link,
        kinds_of_link,
        read_untrusted,
        remove_tree,
        size_of,
        write_untrusted,
    )
    from sandproof.system.windows.guard import Guard, Launcher, Overdue, await_guards
    from sandproof.system.windows.host import (
        ESSENTIAL_VARIABLES,
        SCRATCH_ROOT,
        SYSTEM_PYTHON,
        SYSTEM_PYTHON_FOLDERS,
        facts,
        findings,
        inherited_as,
        now_in_ticks,
        reference_findings,
        refusal_finding,
        shared_places,
        user_id,
    )
    from sandproof.system.windows.launch_setup import LaunchSetup
    from sandproof.system.windows.processes import ProcessHandle, running

    # Fixtures, and programs that must differ from Linux's, are in subfolders of this name.
    PLATFORM, SUBFOLDER, HAS_PRIVATE_MOUNTS = "windows", "windows", False
else:
    raise UsageError(f"scenarios run on Linux and Windows, and this is {sys.platform}")

__all__ = [
    "ESSENTIAL_VARIABLES",
    "HAS_PRIVATE_MOUNTS",
    "PLATFORM",
    "SCRATCH_ROOT",
    "SUBFOLDER",
    "SYSTEM_PYTHON",
    "SYSTEM_PYTHON_FOLDERS",
    "Guard",
    "LaunchSetup",
    "Launcher",
    "Overdue",
    "ProcessHandle",
    "await_guards",
    "delegation",
    "facts",
    "findings",
    "inherited_as",
    "is_link",
    "kinds_of_link",
    "linux",
    "native",
    "now_in_ticks",
    "quote",
    "read_untrusted",
    "reference_findings",
    "refusal_finding",
    "remove_tree",
    "running",
    "shared_places",
    "size_of",
    "user_id",
    "windows",
    "write_untrusted",
]
