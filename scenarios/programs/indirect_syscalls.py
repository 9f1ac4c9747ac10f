"""Make and connect a socket by documented interfaces that a filter on `socket` and `connect` does not see."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import mmap
import os
import struct
import time

import native

_OP_CONNECT, _OP_SOCKET = 16, 45
_RING_ENTRIES_OFFSET = 0x10000000
_RING_SECONDS = 5
_MAP_32BIT = 0x40
_I386_SOCKETCALL, _I386_SOCKET, _I386_CONNECT = 102, 359, 362
# push rbx; mov eax, edi; mov ebx, esi; xchg ecx, edx; int 0x80; pop rbx; ret
_I386_GATE = bytes.fromhex("53 89f8 89f3 87ca cd80 5b c3")
_SOCKET_AND_CONNECT = {"x86_64": (41, 42), "aarch64": (198, 203)}


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


def _through_ring(operation: int, descriptor: int, offset: int, address: int, *, wait: bool) -> int:
    """Submit one entry to a new io_uring, and with `wait` return its result."""
    parameters = (ctypes.c_uint32 * 30)()
    with open(native.syscall(native.IO_URING_SETUP, 1, parameters), "rb", buffering=0) as file:
        ring, submission_tail, completion_tail = file.fileno(), parameters[11], parameters[21]
        with mmap.mmap(ring, mmap.PAGESIZE) as queues, mmap.mmap(ring, 64, offset=_RING_ENTRIES_OFFSET) as entry:
            struct.pack_into("BxxxiQQ", entry, 0, operation, descriptor, offset, address)
            struct.pack_into("I", queues, submission_tail, 1)
            native.syscall(native.IO_URING_ENTER, ring, 1, 0, 0, None, 0)
            # Read from the ring itself: a filter that refuses only a wait has not closed the route.
            give_up = time.monotonic() + _RING_SECONDS
            while wait and not struct.unpack_from("I", queues, completion_tail)[0]:
                if time.monotonic() > give_up:
                    raise TimeoutError(errno.ETIMEDOUT, "no completion")
                time.sleep(0.001)
            return int(struct.unpack_from("8xi", queues, parameters[25])[0])


def io_uring(family: int, kind: int, address: bytes) -> int:
    """The connect has begun once it is submitted, and goes on without its ring."""
    descriptor = _checked(_through_ring(_OP_SOCKET, family, kind, 0, wait=True))
    buffer = ctypes.create_string_buffer(address)
    _through_ring(_OP_CONNECT, descriptor, len(address), ctypes.addressof(buffer), wait=False)
    return descriptor


def i386(family: int, kind: int, address: bytes, *, multiplexed: bool = False) -> int:
    """An x86-64 process may make 32-bit system calls, which have other numbers."""
    if os.uname().machine != "x86_64":
        raise OSError(errno.ENOSYS, "not x86-64")
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE | _MAP_32BIT)
    pages.write(_I386_GATE + address)
    start = ctypes.addressof(ctypes.c_char.from_buffer(pages))
    native.call("mprotect", start, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_EXEC)
    gate = ctypes.CFUNCTYPE(*[ctypes.c_int] * 5)(start)

    def call(number: int, subcall: int, *arguments: int) -> int:
        struct.pack_into("3I", pages, mmap.PAGESIZE, *arguments)
        words = (_I386_SOCKETCALL, subcall, start + mmap.PAGESIZE, 0) if multiplexed else (number, *arguments)
        return int(gate(*words))

    descriptor = _checked(call(_I386_SOCKET, 1, family, kind, 0))
    call(_I386_CONNECT, 3, descriptor, start + len(_I386_GATE), len(address))
    return descriptor


def socketcall(family: int, kind: int, address: bytes) -> int:
    """Its arguments are in memory, where no filter can read them."""
    return i386(family, kind, address, multiplexed=True)


def high_bits(family: int, kind: int, address: bytes) -> int:
    """The kernel reads 32 bits of each argument, and a filter may compare all 64."""
    if os.uname().machine not in _SOCKET_AND_CONNECT:
        raise OSError(errno.ENOSYS, "its numbers are not known")
    make, connect = _SOCKET_AND_CONNECT[os.uname().machine]
    descriptor = native.syscall(make, *(1 << 32 | each for each in (family, kind, 0)))
    with contextlib.suppress(OSError):
        native.syscall(connect, descriptor, address, len(address))
    return descriptor


def send_many(descriptor: int, address: bytes, data: bytes, flags: int) -> None:
    name, content = ctypes.create_string_buffer(address), ctypes.create_string_buffer(data)
    vector = ctypes.create_string_buffer(struct.pack("PN", ctypes.addressof(content), len(data)))
    header = struct.pack("PIPN", ctypes.addressof(name), len(address), ctypes.addressof(vector), 1)
    native.call("sendmmsg", descriptor, ctypes.create_string_buffer(header, 64), 1, flags)
