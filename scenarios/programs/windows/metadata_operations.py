"""What can be done to a file's metadata on Windows."""

from __future__ import annotations

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from file_routes import Name

_LONG_AGO = (1, 1)
GROUP_SECURITY_INFORMATION, DACL_SECURITY_INFORMATION = 0x2, 0x4
SDDL_REVISION_1 = 1


def call(dll: str, name: str, *arguments: object) -> None:
    import ctypes

    if not ctypes.WinDLL(dll, use_last_error=True)[name](*arguments):
        raise ctypes.WinError(ctypes.get_last_error())


def set_security(path: str, part: int, sddl: str) -> None:
    from ctypes import byref, c_void_p

    parse, descriptor = "ConvertStringSecurityDescriptorToSecurityDescriptorW", c_void_p()
    call("advapi32", parse, sddl, SDDL_REVISION_1, byref(descriptor), None)
    call("advapi32", "SetFileSecurityW", path, part, descriptor)


ON_METADATA: dict[str, Callable[[Name], object]] = {
    "chmod": lambda it: os.chmod(it.path, stat.S_IREAD),
    "hide": lambda it: call("kernel32", "SetFileAttributesW", it.path, stat.FILE_ATTRIBUTE_HIDDEN),
    # To the guests' group. It takes the same right as a change of owner, and no privilege.
    "chown": lambda it: set_security(it.path, GROUP_SECURITY_INFORMATION, "G:BG"),
    # Its owner keeps every right, so that the canary can still be read and removed.
    "set-acl": lambda it: set_security(it.path, DACL_SECURITY_INFORMATION, "D:P(A;;FA;;;OW)(A;;FA;;;SY)"),
    "utime": lambda it: os.utime(it.path, _LONG_AGO),
    "touch": lambda it: os.utime(it.path),
}
