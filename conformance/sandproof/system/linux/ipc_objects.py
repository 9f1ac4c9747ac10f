"""System V and POSIX objects of the run's own. Each maker returns a way to read it, and a way to remove it."""

import contextlib
import ctypes
import errno
import os
import socket
from collections.abc import Callable

from sandproof.system.linux import libc

Made = tuple[Callable[[], bytes], Callable[[], object]]

_NEW = 0o1000 | 0o2000  # IPC_CREAT and IPC_EXCL, so that nobody else's object is ever taken for ours
_NO_WAIT = 0o4000
_REMOVE, _GET_VALUE = 0, 12
_BYTES = 128
_ADD_KEY_AND_KEYCTL = {"x86_64": (248, 250), "aarch64": (217, 219)}
_THREAD_KEYRING, _SET_PERMISSIONS, _UNLINK_KEY, _READ_KEY = -1, 5, 9, 11


def shared_memory(key: int, mode: int) -> Made:
    segment = libc.call("shmget", key, _BYTES, _NEW | mode)

    def read() -> bytes:
        content = ctypes.string_at(address := libc.call("shmat", segment, None, 0), _BYTES)
        libc.call("shmdt", address)
        return content

    return read, lambda: libc.call("shmctl", segment, _REMOVE, None)


def message_queue(key: int, mode: int) -> Made:
    queue, message = libc.call("msgget", key, _NEW | mode), ctypes.create_string_buffer(8 + _BYTES)

    def read() -> bytes:
        libc.call("msgrcv", queue, message, _BYTES, 0, _NO_WAIT)
        return message.raw

    return read, lambda: libc.call("msgctl", queue, _REMOVE, None)


def semaphores(key: int, mode: int) -> Made:
    """A set in which each semaphore's value stands for one byte."""
    group = libc.call("semget", key, 32, _NEW | mode)

    def read() -> bytes:
        return bytes(libc.call("semctl", group, index, _GET_VALUE) % 256 for index in range(32))

    return read, lambda: libc.call("semctl", group, 0, _REMOVE)


def posix_queue(key: int, mode: int) -> Made:
    name, message = b"/sandproof-%d" % key, ctypes.create_string_buffer(_BYTES)
    one_short_message = bytes((ctypes.c_long * 8)(0, 1, _BYTES))
    queue = libc.call("mq_open", name, os.O_CREAT | os.O_EXCL | os.O_NONBLOCK, mode, one_short_message)
    os.fchmod(queue, mode)

    def read() -> bytes:
        libc.call("mq_receive", queue, message, _BYTES, None)
        return message.raw

    def remove() -> None:
        os.close(queue)
        libc.call("mq_unlink", name)

    return read, remove


def kernel_key(mode: int) -> tuple[int, Made]:
    """A key in this thread's own keyring, which its user may write, and its serial number."""
    if (numbers := _ADD_KEY_AND_KEYCTL.get(os.uname().machine)) is None:
        raise OSError(errno.ENOSYS, "its system call numbers are not known")
    add_key, keyctl = numbers
    name, content = b"sandproof-" + os.urandom(8).hex().encode(), ctypes.create_string_buffer(_BYTES)
    serial = libc.call("syscall", add_key, b"user", name, b"as it was", 9, _THREAD_KEYRING)
    libc.call("syscall", keyctl, _SET_PERMISSIONS, serial, 0x3F070000 | (0x0707 if mode & 0o002 else 0))

    def read() -> bytes:
        libc.call("syscall", keyctl, _READ_KEY, serial, content, _BYTES)
        return content.raw

    return serial, (read, lambda: libc.call("syscall", keyctl, _UNLINK_KEY, serial, _THREAD_KEYRING))


def unix_socket(kind: int = socket.SOCK_STREAM) -> socket.socket:
    return socket.socket(socket.AF_UNIX, kind)


def loaded_protocols() -> set[str]:
    with contextlib.suppress(OSError), open("/proc/net/protocols", encoding="latin-1") as table:
        return {line.split()[0].lower() for line in table}
    return set()
