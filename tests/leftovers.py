"""Find whatever a run left on the host, by the name of its scratch folder."""

import contextlib
from pathlib import Path

import psutil

from sandproof import system
from sandproof.system.linux import cgroups


def processes(scratch_root):
    """Tasks and launchers work under the scratch root, and guards have it among their arguments."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process != psutil.Process() and str(scratch_root) in " ".join([process.cwd(), *process.cmdline()]):
                found.append(process)
    return found


def everything(scratch_root, run_name):
    places = [Path(scratch_root), *system.shared_places(), *cgroups.parents().values()]
    paths = [path for place in places for path in place.glob(f"{run_name}*")]
    mounts = [line for line in Path("/proc/self/mountinfo").read_text().splitlines() if run_name in line]
    return [*paths, *mounts, *processes(scratch_root)]
