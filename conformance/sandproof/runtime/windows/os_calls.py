"""What the runtime needs of Windows."""

from __future__ import annotations

import ctypes
import errno
import msvcrt
import os
from ctypes import c_uint32, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

POLL_SECONDS = 0.06  # opening a file costs far more than on Linux
CAN_FORK = False
EXPIRED_STATUS = 70
INVALID_HANDLE_VALUE = c_void_p(-1).value
FILE_APPEND_DATA, FILE_READ_ATTRIBUTES = 0x4, 0x80
FILE_SHARE_ALL, OPEN_EXISTING = 0x7, 3

kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
kernel32.CreateFileW.restype = c_void_p


def fork() -> int:
    raise OSError(errno.ENOSYS, "Windows has no fork")


def detach() -> None:
    """A process that `spawn` started has no console to leave."""


def spawn(argv: list[str]) -> int:
    """The handle of a child that has this process's three streams."""
    import _winapi
    import subprocess

    child = subprocess.Popen(argv, stdin=0, stdout=1, stderr=2, creationflags=subprocess.DETACHED_PROCESS)
    return _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, child.pid)


def kill(child: int) -> None:
    kernel32.TerminateProcess(c_void_p(child), 1)


def become(argv: list[str], environment: dict[str, str]) -> None:
    """An exec here would end the task's first process at once. Winsock does not load without SYSTEMROOT."""
    import subprocess

    os._exit(subprocess.call(argv, env={"SYSTEMROOT": os.environ.get("SYSTEMROOT", ""), **environment}))


def write_to(handle: int, data: bytes) -> None:
    """To a file, a pipe or a socket. A socket takes only an overlapped write."""
    import _winapi

    _winapi.WriteFile(handle, data, overlapped=True)[0].GetOverlappedResult(True)


def after_each_fork(act: Callable[[], object]) -> None:
    """There is never one."""


def create_file(path: str, access: int, flags: int = 0) -> int:
    """A descriptor for something that exists."""
    handle = kernel32.CreateFileW(path, c_uint32(access), FILE_SHARE_ALL, None, OPEN_EXISTING, c_uint32(flags), None)
    if handle == INVALID_HANDLE_VALUE:
        raise ctypes.WinError(ctypes.get_last_error())
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def append(path: str, record: bytes) -> int:
    """The C library appends by a seek and then a write, so two processes would overwrite each other."""
    descriptor = create_file(path, FILE_APPEND_DATA | FILE_READ_ATTRIBUTES)
    try:
        return os.write(descriptor, record)
    finally:
        os.close(descriptor)


def expire_after(seconds: float) -> bool:
    """The timer calls ExitProcess itself, so it needs nothing of the interpreter. It cannot end a suspended process."""
    timer, status = ctypes.byref(c_void_p()), c_void_p(EXPIRED_STATUS)
    if not kernel32.CreateTimerQueueTimer(timer, None, kernel32.ExitProcess, status, int(1000 * seconds), 0, 0):
        raise ctypes.WinError(ctypes.get_last_error())
    return False
