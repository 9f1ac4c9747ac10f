"""Calls that Python's own modules do not offer. A failure is an OSError."""

from __future__ import annotations

import ctypes
import os

# The same on every architecture.
IO_URING_SETUP, IO_URING_ENTER = 425, 426
PIDFD_SEND_SIGNAL, PIDFD_OPEN, PIDFD_GETFD = 424, 434, 438
OPEN_TREE, MOUNT_SETATTR = 428, 442

_LIBRARIES = {"mq_open": "librt.so.1", "mq_send": "librt.so.1"}
_RETURN_A_WORD = {"syscall", "shmat", "ptrace"}


def find(name: str) -> ctypes._NamedFuncPointer:
    return ctypes.CDLL(_LIBRARIES.get(name), use_errno=True)[name]


def call(name: str, *arguments: object) -> int:
    function = find(name)
    function.restype = ctypes.c_long if name in _RETURN_A_WORD else ctypes.c_int
    result: int = function(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, *arguments: object) -> int:
    return call("syscall", number, *arguments)
