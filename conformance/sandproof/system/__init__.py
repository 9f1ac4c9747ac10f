"""The one seam between sandproof and the operating system. `interface.py` says what both sides provide.

The names below mean the same on both. What only one of them has is `system.linux.MODULE` or
`system.windows.MODULE`: it is imported on first use, so a scenario that is bound to one platform is listed on both.
`system.native` is whichever of those two this is, for the modules that both have and few callers need.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from sandproof.errors import UsageError
from sandproof.system import interface
from sandproof.system import linux as linux
from sandproof.system import windows as windows

if sys.platform == "linux":
    import shlex

    native, quote, delegation = linux, shlex.join, linux.cgroups.delegation
    PLATFORM, SUBFOLDER = "linux", ""
elif sys.platform == "win32":
    import contextlib
    import subprocess

    native, quote, delegation = windows, subprocess.list2cmdline, contextlib.nullcontext
    # Fixtures, and programs that must differ from Linux's, are in subfolders of this name.
    PLATFORM, SUBFOLDER = "windows", "windows"
else:
    raise UsageError(f"scenarios run on Linux and Windows, and this is {sys.platform}")

host: interface.Host = native.host
files: interface.Files = native.files
if TYPE_CHECKING:
    _guard: Callable[[Path], interface.Guard] = native.guard.Guard
    _on_first_use: tuple[interface.Usage, interface.Traces, interface.Faults]
    _on_first_use = native.usage, native.traces, native.faults

Guard: TypeAlias = native.guard.Guard
ProcessHandle: TypeAlias = native.processes.ProcessHandle
LaunchSetup: TypeAlias = interface.LaunchSetup
Launcher: TypeAlias = interface.Launcher
Overdue: TypeAlias = interface.Overdue
await_guards, running = native.guard.await_guards, native.processes.running

HAS_PRIVATE_MOUNTS, ESSENTIAL_VARIABLES = host.HAS_PRIVATE_MOUNTS, host.ESSENTIAL_VARIABLES
SCRATCH_ROOT, SYSTEM_PYTHON, SYSTEM_PYTHON_FOLDERS = host.SCRATCH_ROOT, host.SYSTEM_PYTHON, host.SYSTEM_PYTHON_FOLDERS
facts, findings, shared_places = host.facts, host.findings, host.shared_places
reference_findings, refusal_finding = host.reference_findings, host.refusal_finding
user_id, now_in_ticks, inherited_as = host.user_id, host.now_in_ticks, host.inherited_as
read_untrusted, write_untrusted, size_of = files.read_untrusted, files.write_untrusted, files.size_of
is_link, kinds_of_link, remove_tree = files.is_link, files.kinds_of_link, files.remove_tree
