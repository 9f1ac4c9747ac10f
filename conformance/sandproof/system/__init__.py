"""The one seam between sandproof and the operating system. Nothing else asks which one it is on."""

import sys

from sandproof.errors import UsageError

if sys.platform != "linux":
    raise UsageError(f"scenarios run on Linux only, and this is {sys.platform}")

from sandproof.system.linux.cgroups import delegation
from sandproof.system.linux.files import read_untrusted, remove_tree, write_untrusted
from sandproof.system.linux.guard import Guard, Launcher, Overdue, await_guards
from sandproof.system.linux.host import (
    ESSENTIAL_VARIABLES,
    SCRATCH_ROOT,
    SYSTEM_PYTHON,
    facts,
    findings,
    refusal_finding,
    shared_places,
    user_id,
)
from sandproof.system.linux.processes import Held, running
from sandproof.system.linux.surroundings import Covered, ReadOnlyDisk, Surrounding

PLATFORM = sys.platform

__all__ = [
    "ESSENTIAL_VARIABLES",
    "PLATFORM",
    "SCRATCH_ROOT",
    "SYSTEM_PYTHON",
    "Covered",
    "Guard",
    "Held",
    "Launcher",
    "Overdue",
    "ReadOnlyDisk",
    "Surrounding",
    "await_guards",
    "delegation",
    "facts",
    "findings",
    "read_untrusted",
    "refusal_finding",
    "remove_tree",
    "running",
    "shared_places",
    "user_id",
    "write_untrusted",
]
