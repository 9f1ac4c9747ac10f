"""Changes to the conditions in which one launcher starts."""

import ctypes
import os
import sysconfig
from collections.abc import Sequence
from ctypes.wintypes import DWORD
from dataclasses import dataclass
from pathlib import Path

from sandproof.system.interface import LaunchSetup
from sandproof.system.windows import api
from sandproof.system.windows.processes import ProcessHandle

# mov eax, STATUS_ACCESS_DENIED; ret
_REFUSAL = b"\xb8" + (0xC0000022).to_bytes(4, "little") + b"\xc3"


@dataclass(frozen=True)
class Searching(LaunchSetup):
    """A PATH that starts with one folder, and has no other that holds any of these programs."""

    first: Path
    names: Sequence[str]

    def vary(self, environment: dict[str, str]) -> dict[str, str]:
        folders = environment["PATH"].split(os.pathsep)
        kept = [each for each in folders if not any(os.path.exists(os.path.join(each, name)) for name in self.names)]
        return environment | {"PATH": os.pathsep.join([str(self.first), *kept])}


@dataclass(frozen=True)
class Refusing(LaunchSetup):
    """These system calls fail in the launcher's own process, as under a seccomp filter. Its children are spared.

    With `no_op`, it writes each call's entry back as it was.
    """

    calls: Sequence[str]
    no_op: bool = False

    def enter(self, launcher: ProcessHandle) -> None:
        if sysconfig.get_platform() != "win-amd64":
            raise OSError("system calls can be refused on x64 only")
        for name in self.calls:
            # ntdll is at one address in every process, and is mapped before any other library.
            if entry := getattr(api.library("ntdll"), name, None):
                address = ctypes.cast(entry, ctypes.c_void_p)
                ours, theirs = ctypes.string_at(address, len(_REFUSAL)), ctypes.create_string_buffer(len(_REFUSAL))
                api.ReadProcessMemory(launcher.handle, address, theirs, len(theirs), None)
                if theirs.raw != ours:
                    raise OSError(f"{name} is not the same in the launcher as here")
                _overwrite(launcher, address, ours if self.no_op else _REFUSAL)


def _overwrite(process: ProcessHandle, address: ctypes.c_void_p, code: bytes) -> None:
    api.VirtualProtectEx(process.handle, address, len(code), api.PAGE_EXECUTE_READWRITE, before := DWORD())
    api.WriteProcessMemory(process.handle, address, code, len(code), None)
    api.VirtualProtectEx(process.handle, address, len(code), before.value, DWORD())
    api.FlushInstructionCache(process.handle, address, len(code))
