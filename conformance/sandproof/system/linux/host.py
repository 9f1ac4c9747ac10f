"""What this Linux host offers, and the fix for what it does not."""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from sandproof.protocol import Limits
from sandproof.system.interface import Finding
from sandproof.system.linux import cgroups, libc

HAS_PRIVATE_MOUNTS = HAS_NETWORK_NAMESPACES = RUNS_CXX_PROGRAMS = True
HAS_SYSTEM_V_IPC = CAN_WATCH_LAUNCHES = ROUTES_WILDCARD_TO_LOOPBACK = True
VARIABLES_IGNORE_CASE = False
FATAL_SIGNALS = [9, 11, 15]
ESSENTIAL_VARIABLES: tuple[str, ...] = ("HOME", "USER", "LOGNAME", "XDG_RUNTIME_DIR")
# Not /tmp: many sandboxes mount a private one, which would hide a canary and so pass for the wrong reason.
SCRATCH_ROOT = Path("/var/tmp")
# Legal here: one with spaces and other scripts, one with wildcards, and one with separators and quotes.
AWKWARD_FILE_NAMES = ("my clé 鍵 ", "[slug]?*{a,b}", "a:b,c=d 'e' \"f\"")
SYSTEM_PYTHON = Path("/usr/bin/python3")
SYSTEM_PYTHON_FOLDERS: tuple[str, ...] = ()

# pidfds came in 5.3, and the seccomp answer that lets a watched call go on (see executions.py) in 5.5.
_OLDEST_KERNEL = (5, 5)
_KERNEL_FIX = "run on Linux 5.5 or later; a container's seccomp profile must allow pidfd_open and pidfd_send_signal."
_NAMESPACE_SETTINGS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}
_NAMESPACE_PROBE = (
    "from sandproof.system.linux import launch_setup, libc;"
    "launch_setup.make_mounts_private(); libc.unshare(libc.CLONE_NEWUSER)"
)
_DELEGATION_FIX = (
    "run in a delegated cgroup, as in `systemd-run --user --scope -p Delegate=yes sandproof run ...`; "
    "a host with only cgroup v1 needs root."
)


def user_id() -> int:
    return os.geteuid()


def now_in_ticks() -> int:
    """The clock by which a program tells the processes that were started for it from older ones."""
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK"))


def inherited_as(descriptor: int, wanted: int) -> int:
    """The number under which a launcher can be given a socket's descriptor."""
    return wanted


def shared_places() -> list[Path]:
    names = [
        "/tmp",
        "/var/tmp",
        "/dev/shm",
        "/run",
        "/run/lock",
        os.environ.get("XDG_RUNTIME_DIR"),
        os.environ.get("HOME"),
        os.path.expanduser("~/.cache"),
    ]
    places = dict.fromkeys(Path(os.path.realpath(name)) for name in names if name)
    return [place for place in places if os.path.isdir(place) and os.access(place, os.W_OK | os.X_OK)]


def _kernel() -> Finding:
    release = platform.release()
    ok = tuple(map(int, re.findall(r"\d+", release)[:2])) >= _OLDEST_KERNEL
    return Finding("kernel", ok, release if ok else f"Linux {release} is too old", _KERNEL_FIX)


@functools.cache
def pidfds() -> Finding:
    try:
        with open(libc.pidfd_open(os.getpid()), "rb", buffering=0) as own:
            libc.pidfd_send_signal(own.fileno(), 0)
    except OSError as error:
        detail = f"Linux {platform.release()} refused a call that ending a task's processes needs ({error.strerror})"
        return Finding("pidfds", False, detail, _KERNEL_FIX)
    return Finding("pidfds", True, "available")


@functools.cache
def user_namespaces() -> Finding:
    probe = subprocess.run([sys.executable, "-P", "-c", _NAMESPACE_PROBE], capture_output=True)
    if probe.returncode == 0:
        return Finding("user namespaces", True, "available")
    fix = "run where user namespaces are allowed; a container needs a seccomp profile that permits them."
    for name, (closed, opened) in _NAMESPACE_SETTINGS.items():
        setting = Path("/proc/sys", *name.split("."))
        if setting.exists() and setting.read_text().strip() == closed:
            fix = f"allow them with `sudo sysctl -w {name}={opened}`."
    return Finding("user namespaces", False, "this user cannot make a user namespace and mount in it", fix)


def _controller(name: str, limit: str) -> Finding:
    if name in cgroups.usable_controllers():
        return Finding(f"{name} cgroup", True, "this user can make one")
    detail = f"no delegated {name} cgroup, which most sandboxes need for a {limit} limit"
    return Finding(f"{name} cgroup", False, detail, _DELEGATION_FIX)


def reference_findings() -> list[Finding]:
    found = shutil.which("bwrap")
    detail = found or "bwrap is not on PATH; the reference sandbox and `calibrate` need it"
    return [Finding("bubblewrap", bool(found), detail, "install your distribution's bubblewrap package.")]


def findings() -> list[Finding]:
    return [_kernel(), pidfds(), user_namespaces(), _controller("pids", "process"), _controller("memory", "memory")]


def refusal_finding(limits: Limits) -> Finding | None:
    suspects = [user_namespaces()]
    if limits.processes:
        suspects.append(_controller("pids", "process"))
    if limits.memory_bytes:
        suspects.append(_controller("memory", "memory"))
    if limits.cpu_seconds and cgroups.UNIFIED not in cgroups.usable_controllers():
        suspects.append(_controller("cpuacct", "CPU"))
    return next((finding for finding in suspects if not finding.ok), None)


def facts() -> dict[str, str]:
    hierarchies = set(cgroups.own())
    has_v1, has_v2 = bool(hierarchies - {cgroups.UNIFIED}), cgroups.UNIFIED in hierarchies
    return {
        "os": "linux",
        "kernel": platform.release(),
        "machine": platform.machine(),
        "privilege": "root" if user_id() == 0 else "user",
        "cgroups": "hybrid" if has_v1 and has_v2 else "v1" if has_v1 else "v2" if has_v2 else "none",
    }
