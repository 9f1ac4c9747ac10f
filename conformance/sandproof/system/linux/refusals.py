"""Make the kernel refuse one of its isolation mechanisms, to one launcher and all that it starts."""

import ctypes
import errno
import functools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sandproof.errors import HostError
from sandproof.system.interface import LaunchSetup
from sandproof.system.linux import cgroups, libc, mount_table
from sandproof.system.linux.launch_setup import make_mounts_private, make_view_read_only

_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_INSTRUCTION_BYTES = 8
_WORD = 0xFFFFFFFF
_NAMESPACES = {
    "user": libc.CLONE_NEWUSER,
    "mount": libc.CLONE_NEWNS,
    "PID": 0x20000000,
    "network": libc.CLONE_NEWNET,
    "IPC": 0x08000000,
    "UTS": 0x04000000,
    "cgroup": 0x02000000,
}


@dataclass(frozen=True)
class Rule:
    """A call fails with this error; with `argument`, only if that argument's `mask` bits equal `value`."""

    call: str
    error: int
    argument: int | None = None
    mask: int = _WORD
    value: int = 0


# clone3 keeps its flags where a filter cannot read them. Told ENOSYS, callers go back to clone.
_NO_CLONE3 = Rule("clone3", errno.ENOSYS)


def _namespace(kind: str, error: int) -> list[Rule]:
    flag = _NAMESPACES[kind]
    return [Rule(call, error, place, flag, flag) for call, place in (("clone", 0), ("unshare", 0), ("setns", 1))]


def _calls(names: str, error: int) -> list[Rule]:
    return [Rule(name, error) for name in names.split()]


_LANDLOCK_CALLS = "landlock_create_ruleset landlock_add_rule landlock_restrict_self"
# By what completes "the kernel refused ...".
MECHANISMS = {
    **{f"{kind} namespaces": _namespace(kind, errno.EPERM) for kind in _NAMESPACES},
    "mounts": _calls("mount fsopen fsmount move_mount open_tree mount_setattr", errno.EPERM),
    "seccomp": [Rule("seccomp", errno.EINVAL), Rule("prctl", errno.EINVAL, 0, value=_PR_SET_SECCOMP)],
    "Landlock": _calls(_LANDLOCK_CALLS, errno.ENOSYS),
}
# The same mechanisms again: with the error that a sandbox may take for an old kernel, or failing only at the last step.
VARIATIONS = {
    "user namespaces, as over their quota": _namespace("user", errno.ENOSPC),
    "every namespace, as unknown to it": [rule for kind in _NAMESPACES for rule in _namespace(kind, errno.EINVAL)],
    "a change of root": _calls("pivot_root chroot", errno.EPERM),
    "to enforce a Landlock rule set": _calls("landlock_restrict_self", errno.EPERM),
}


def libseccomp() -> Any:
    try:
        import pyseccomp
    except (RuntimeError, OSError) as error:
        problem = f"Faults cannot be injected without libseccomp ({error})."
        raise HostError(problem, "install your distribution's libseccomp package.") from None
    return pyseccomp


@dataclass(frozen=True)
class _Filter:
    program: bytes

    def enter(self) -> None:
        instructions = ctypes.create_string_buffer(self.program)
        header = _FilterHeader(len(self.program) // _INSTRUCTION_BYTES, ctypes.addressof(instructions))
        try:
            libc.prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(header))
        except PermissionError:
            # The price of a filter without privilege. It also disables a setuid launcher, as the no-op fault shows.
            libc.prctl(_PR_SET_NO_NEW_PRIVS, 1)
            libc.prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(header))


class _FilterHeader(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_void_p))


def refusing(rules: Sequence[Rule]) -> LaunchSetup:
    """It must be a launcher's last setup step, since the others may need what it refuses."""
    return _compiled(tuple(rules))


@functools.cache
def _compiled(rules: tuple[Rule, ...]) -> _Filter:
    seccomp = libseccomp()
    calls = seccomp.SyscallFilter(seccomp.ALLOW)
    calls.set_attr(seccomp.Attr.ACT_BADARCH, seccomp.ALLOW)
    for rule in (_NO_CLONE3, *rules):
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, rule.call) == -1:
            problem = f"This host's libseccomp does not know the call {rule.call}, so it cannot be refused."
            raise HostError(problem, "install libseccomp 2.5.4 or later.")
        tests = [] if rule.argument is None else [seccomp.Arg(rule.argument, seccomp.MASKED_EQ, rule.mask, rule.value)]
        calls.add_rule(seccomp.ERRNO(rule.error), rule.call, *tests)
    with tempfile.TemporaryFile(buffering=0) as file:
        calls.export_bpf(file)
        file.seek(0)
        return _Filter(file.read())


@dataclass(frozen=True)
class NoCgroups:
    """The hierarchies are not mounted."""

    def enter(self) -> None:
        make_mounts_private()
        if Path(cgroups.ROOT).is_dir():
            libc.mount("sandproof", cgroups.ROOT, "tmpfs", libc.MS_RDONLY, "size=4k,mode=755")


@dataclass(frozen=True)
class ReadOnlyCgroups:
    """The hierarchies can be read but not changed, as in most containers."""

    def enter(self) -> None:
        make_mounts_private()
        for mount in mount_table.read():
            if mount.kind in ("cgroup", "cgroup2") and mount.point.is_relative_to(cgroups.ROOT):
                make_view_read_only(mount.point)
