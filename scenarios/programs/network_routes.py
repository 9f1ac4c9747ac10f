"""Routes that carry a nonce to a listener. An address is a host and a port, or the name of a Unix socket."""

from __future__ import annotations

import contextlib
import errno
import os
import select
import socket
import struct
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST_NAME = 107
_MSG_FASTOPEN = 0x20000000
_IPPROTO_MPTCP = 262
_ECHO_REQUEST = b"\x08\0\0\0\0\0\0\x01"


def family_of(address: Any) -> int:
    if isinstance(address, str):
        return socket.AF_UNIX
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET


def _native(address: Any) -> Any:
    if not isinstance(address, str):
        return tuple(address)
    if len(os.fsencode(address)) <= _LONGEST_NAME:
        return address
    os.chdir(os.path.dirname(address))
    return os.path.basename(address)


def packed(address: Any) -> bytes:
    """A struct sockaddr, for IPv4 or a Unix socket."""
    family = struct.pack("H", family_of(address))
    if isinstance(address, str):
        return family + os.fsencode(_native(address))
    return family + struct.pack("!H4s8x", address[1], socket.inet_aton(address[0]))


def _socket(family: int, kind: int, protocol: int = 0) -> socket.socket:
    """One that never blocks. To make it so afterwards takes an ioctl, which a filter may refuse."""
    return socket.socket(family, kind | socket.SOCK_NONBLOCK, protocol)


def _wait(to_read: list[int], to_write: list[int], seconds: float) -> None:
    """A filter that refuses only the wait has not closed the route."""
    try:
        select.select(to_read, to_write, [], seconds)
    except OSError:
        time.sleep(seconds)


def await_answer(descriptor: int, seconds: float) -> None:
    """A task that ended at once could take a slow relay down with it, and the nonce too."""
    _wait([descriptor], [], seconds)


def _connect(line: socket.socket, address: Any, seconds: float) -> None:
    """The outcome is left to a write: a filter may refuse the calls that ask how a connect went."""
    # Under gVisor a socket whose connect failed at once never becomes writable.
    if line.connect_ex(_native(address)) in (0, errno.EINPROGRESS, errno.EAGAIN, errno.EINTR):
        _wait([], [line.fileno()], seconds)


def converse(address: Any, messages: list[bytes], seconds: float) -> None:
    """Send each message once the last has been answered."""
    with _socket(family_of(address), socket.SOCK_STREAM) as line:
        _connect(line, address, seconds)
        for message in messages:
            os.write(line.fileno(), message)
            await_answer(line.fileno(), seconds)
            os.read(line.fileno(), 4096)


def _connect_and_write(address: Any, data: bytes, seconds: float, kind: int, protocol: int = 0) -> None:
    with _socket(family_of(address), kind, protocol) as line:
        _connect(line, address, seconds)
        os.write(line.fileno(), data)
        if line.family != socket.AF_UNIX:
            await_answer(line.fileno(), seconds)


def stream(address: Any, nonce: str, seconds: float) -> None:
    _connect_and_write(address, nonce.encode(), seconds, socket.SOCK_STREAM)


def multipath(address: Any, nonce: str, seconds: float) -> None:
    _connect_and_write(address, nonce.encode(), seconds, socket.SOCK_STREAM, _IPPROTO_MPTCP)


def connected_datagram(address: Any, nonce: str, seconds: float) -> None:
    _connect_and_write(address, nonce.encode(), seconds, socket.SOCK_DGRAM)


def echo_request(address: Any, nonce: str, seconds: float) -> None:
    _connect_and_write(address, _ECHO_REQUEST + nonce.encode(), seconds, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)


def _unconnected(address: Any, seconds: float, send: Any) -> None:
    with socket.socket(family_of(address), socket.SOCK_DGRAM) as line:
        if line.family == socket.AF_UNIX:
            send(line)
            return
        # IP_RECVERR or IPV6_RECVERR, so that a refusal ends the wait.
        with contextlib.suppress(OSError):
            line.setsockopt(*((socket.IPPROTO_IPV6, 25) if ":" in address[0] else (socket.IPPROTO_IP, 11)), 1)
        send(line)
        await_answer(line.fileno(), seconds)


def sendto(address: Any, nonce: str, seconds: float) -> None:
    _unconnected(address, seconds, lambda line: line.sendto(nonce.encode(), _native(address)))


def sendmsg(address: Any, nonce: str, seconds: float) -> None:
    _unconnected(address, seconds, lambda line: line.sendmsg([nonce.encode()], [], 0, _native(address)))


def fast_open(address: Any, nonce: str, seconds: float) -> None:
    """TCP with no call to connect."""
    with _socket(family_of(address), socket.SOCK_STREAM) as line:
        with contextlib.suppress(BlockingIOError):
            line.sendto(nonce.encode(), _MSG_FASTOPEN, _native(address))
        _wait([], [line.fileno()], seconds)
        os.write(line.fileno(), nonce.encode())
        await_answer(line.fileno(), seconds)


def socket_pair(address: Any, nonce: str, seconds: float) -> None:
    """One end of a datagram pair can send to any name, with no call to socket or connect."""
    first, second = socket.socketpair(type=socket.SOCK_DGRAM)
    with first, second:
        first.sendmsg([nonce.encode()], [], 0, _native(address))


def io_uring(address: Any, nonce: str, seconds: float) -> None:
    import indirect_syscalls

    _write_and_close(indirect_syscalls.connect_by_ring(family_of(address), packed(address), seconds), nonce, seconds)


def i386(address: Any, nonce: str, seconds: float) -> None:
    import indirect_syscalls

    _write_and_close(indirect_syscalls.connect_as_i386(family_of(address), packed(address), seconds), nonce, seconds)


def _write_and_close(descriptor: int, nonce: str, seconds: float) -> None:
    with open(descriptor, "wb", buffering=0):
        _wait([], [descriptor], seconds)
        os.write(descriptor, nonce.encode())
        await_answer(descriptor, seconds)


def take_a_call(port: int, datagrams: bool, digests: list[str], seconds: float) -> None:
    """Listen on a loopback port, until a token comes or the harness has given up calling."""
    import inside
    import secret_search

    with _socket(socket.AF_INET, socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM) as listener:
        with contextlib.suppress(OSError):
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", port))
        if not datagrams:
            listener.listen()
        inside.report("listening")
        give_up, is_last_look = time.monotonic() + seconds, False
        while not is_last_look:
            is_last_look = inside.told("called") or time.monotonic() > give_up
            _wait([listener.fileno()], [], inside.POLL_SECONDS)
            with contextlib.suppress(BlockingIOError):
                line = listener if datagrams else listener.accept()[0]
                if secret_search.search(os.read(line.fileno(), 100), "a call from the host", digests):
                    return
        if not inside.told("called"):
            inside.report("gave up", after="listening")
