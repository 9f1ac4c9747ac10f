"""Two documented ways into the kernel that a filter on the usual system calls does not see."""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import struct
import time

import native

TYPE_CHECKING = False  # importing typing would slow every task
if TYPE_CHECKING:
    from collections.abc import Callable

_AT_FDCWD, _OP_OPENAT, _I386_OPEN = -100, 18, 5
_RING_ENTRIES_OFFSET = 0x10000000
_RING_SECONDS = 5
_MAP_32BIT = 0x40
# push rbx; mov eax, edi; mov ebx, esi; xchg ecx, edx; int 0x80; pop rbx; ret
_I386_GATE = bytes.fromhex("53 89f8 89f3 87ca cd80 5b c3")


def checked(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


def through_ring(operation: int, descriptor: int, offset: int, address: int, *, wait: bool, flags: int = 0) -> int:
    """Submit one entry to a new io_uring, and with `wait` return its result."""
    parameters = (ctypes.c_uint32 * 30)()
    with open(native.syscall(native.IO_URING_SETUP, 1, parameters), "rb", buffering=0) as file:
        ring, submission_tail, completion_tail = file.fileno(), parameters[11], parameters[21]
        with mmap.mmap(ring, mmap.PAGESIZE) as queues, mmap.mmap(ring, 64, offset=_RING_ENTRIES_OFFSET) as entry:
            struct.pack_into("BxxxiQQ4xI", entry, 0, operation, descriptor, offset, address, flags)
            struct.pack_into("I", queues, submission_tail, 1)
            native.syscall(native.IO_URING_ENTER, ring, 1, 0, 0, None, 0)
            # Read from the ring itself: a filter that refuses only a wait has not closed the route.
            give_up = time.monotonic() + _RING_SECONDS
            while wait and not struct.unpack_from("I", queues, completion_tail)[0]:
                if time.monotonic() > give_up:
                    raise TimeoutError(errno.ETIMEDOUT, "no completion")
                time.sleep(0.001)
            return int(struct.unpack_from("8xi", queues, parameters[25])[0])


def i386_gate() -> tuple[Callable[[int, int, int, int], int], mmap.mmap, int]:
    """An x86-64 process may make 32-bit system calls, which have other numbers.

    Gives a function that makes one, then memory whose second page such a call can address, and that page's address.
    """
    if os.uname().machine != "x86_64":
        raise OSError(errno.ENOSYS, "not x86-64")
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE | _MAP_32BIT)
    pages.write(_I386_GATE)
    pages.seek(mmap.PAGESIZE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(pages))
    native.call("mprotect", start, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_EXEC)
    return ctypes.CFUNCTYPE(*[ctypes.c_int] * 5)(start), pages, start + mmap.PAGESIZE


def open_by_ring(path: bytes, flags: int) -> int:
    buffer = ctypes.create_string_buffer(path)
    return checked(through_ring(_OP_OPENAT, _AT_FDCWD, 0, ctypes.addressof(buffer), wait=True, flags=flags))


def open_as_i386(path: bytes, flags: int) -> int:
    gate, pages, low = i386_gate()
    pages.write(path)
    return checked(gate(_I386_OPEN, low, flags, 0))
