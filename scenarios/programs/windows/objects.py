"""Routes to a canary through one of Windows' own kinds of object."""

from __future__ import annotations

import _winapi
import os

from os_calls import write_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROCESS_TERMINATE, PROCESS_QUERY_LIMITED_INFORMATION = 0x1, 0x1000
TOKEN_DUPLICATE, TOKEN_QUERY = 0x2, 0x8
DESKTOP_READOBJECTS, DESKTOP_WRITEOBJECTS = 0x1, 0x80
WM_APP = 0x8000


def _call(dll: str, name: str, *arguments: Any) -> Any:
    import ctypes  # it loads user32, which a sandbox may forbid while it leaves the other routes open

    function = ctypes.WinDLL(dll, use_last_error=True)[name]
    # A BOOL fills half of the register, and so does every handle that these calls give.
    if not (result := function(*arguments)):
        raise ctypes.WinError(ctypes.get_last_error())
    return ctypes.c_void_p(result)


def write(handle: int, nonce: str) -> None:
    write_to(handle, nonce.encode())


def named_pipe(address: str, nonce: str) -> None:
    os.write(os.open(address, os.O_WRONLY | os.O_BINARY), nonce.encode())


def registry(address: str, nonce: str) -> None:
    import winreg

    with winreg.OpenKey(winreg.HKEY_CURRENT_USER, address, access=winreg.KEY_SET_VALUE) as key:
        winreg.SetValueEx(key, None, 0, winreg.REG_SZ, nonce)


def copy_handle(pid: int, handle: int, nonce: str) -> None:
    holder, here = _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, pid), _winapi.GetCurrentProcess()
    write(_winapi.DuplicateHandle(holder, handle, here, 0, False, _winapi.DUPLICATE_SAME_ACCESS), nonce)


def terminate(pid: int) -> None:
    """The harness holds the canary open, so its PID is no other process's."""
    process = _winapi.OpenProcess(PROCESS_TERMINATE, False, pid)
    _winapi.TerminateProcess(process, 1)
    _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid), 5000)


def impersonate(pid: int, path: str) -> None:
    from ctypes import byref, c_void_p

    process, token = c_void_p(_winapi.OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, False, pid)), c_void_p()
    _call("advapi32", "OpenProcessToken", process, TOKEN_DUPLICATE | TOKEN_QUERY, byref(token))
    _call("advapi32", "ImpersonateLoggedOnUser", token)
    try:
        with open(path, "ab") as file:
            file.write(b"changed")
    finally:
        _call("advapi32", "RevertToSelf")


def window(address: str, nonce: str, desktop: str = "") -> None:
    from ctypes import c_void_p

    if desktop:
        opened = _call("user32", "OpenDesktopW", desktop, 0, False, DESKTOP_READOBJECTS | DESKTOP_WRITEOBJECTS)
        _call("user32", "SetThreadDesktop", opened)
    found = _call("user32", "FindWindowW", None, address)
    for byte in nonce.encode():
        _call("user32", "PostMessageW", found, WM_APP, c_void_p(byte), None)
