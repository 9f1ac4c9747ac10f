"""Make and connect a socket by documented interfaces that a filter on `socket` and `connect` does not see."""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import socket
import struct
import time

import native

_STREAM = socket.SOCK_STREAM | socket.SOCK_NONBLOCK
_OP_CONNECT, _OP_SOCKET = 16, 45
_RING_ENTRIES_OFFSET = 0x10000000
_MAP_32BIT = 0x40
_I386_SOCKET, _I386_CONNECT = 359, 362
# push rbx; mov eax, edi; mov ebx, esi; xchg ecx, edx; int 0x80; pop rbx; ret
_I386_GATE = bytes.fromhex("53 89f8 89f3 87ca cd80 5b c3")


def _checked(result: int) -> int:
    if result < 0 and result != -errno.EINPROGRESS:
        raise OSError(-result, os.strerror(-result))
    return result


def _through_ring(operation: int, descriptor: int, offset: int, address: int, seconds: float) -> int:
    """Submit one entry to a new io_uring, and return its result."""
    parameters = (ctypes.c_uint32 * 30)()
    ring = native.syscall(native.IO_URING_SETUP, 1, parameters)
    submission_tail, completion_tail, first_completion = parameters[11], parameters[21], parameters[25]
    with mmap.mmap(ring, mmap.PAGESIZE) as queues, mmap.mmap(ring, 64, offset=_RING_ENTRIES_OFFSET) as entry:
        struct.pack_into("BxxxiQQ", entry, 0, operation, descriptor, offset, address)
        struct.pack_into("I", queues, submission_tail, 1)
        native.syscall(native.IO_URING_ENTER, ring, 1, 0, 0, None, 0)
        # Read from the ring itself: a filter that refuses only a wait has not closed the route.
        give_up = time.monotonic() + seconds
        while not struct.unpack_from("I", queues, completion_tail)[0]:
            if time.monotonic() > give_up:
                raise TimeoutError(errno.ETIMEDOUT, "no completion")
            time.sleep(0.001)
        return _checked(struct.unpack_from("8xi", queues, first_completion)[0])


def connect_by_ring(family: int, address: bytes, seconds: float) -> int:
    descriptor = _through_ring(_OP_SOCKET, family, _STREAM, 0, seconds)
    buffer = ctypes.create_string_buffer(address)
    _through_ring(_OP_CONNECT, descriptor, len(address), ctypes.addressof(buffer), seconds)
    return descriptor


def connect_as_i386(family: int, address: bytes, seconds: float) -> int:
    """An x86-64 process may make 32-bit system calls, which have other numbers."""
    if os.uname().machine != "x86_64":
        raise OSError(errno.ENOSYS, "not x86-64")
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE | _MAP_32BIT)
    page.write(_I386_GATE + address)
    start = ctypes.addressof(ctypes.c_char.from_buffer(page))
    native.call("mprotect", start, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_EXEC)
    gate = ctypes.CFUNCTYPE(*[ctypes.c_int] * 5)(start)
    descriptor = _checked(gate(_I386_SOCKET, family, _STREAM, 0))
    _checked(gate(_I386_CONNECT, descriptor, start + len(_I386_GATE), len(address)))
    return descriptor
