"""System V and POSIX objects of the run's own. Each maker returns a way to read it, and a way to remove it."""

import ctypes
import os
import socket
from collections.abc import Callable

from sandproof.system.linux import libc

Made = tuple[Callable[[], bytes], Callable[[], object]]

_NEW = 0o1000 | 0o2000  # IPC_CREAT and IPC_EXCL, so that nobody else's object is ever taken for ours
_NO_WAIT = 0o4000
_REMOVE, _GET_VALUE = 0, 12
_BYTES = 128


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


def unix_socket(*, datagrams: bool = False) -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM)
