"""Routes that carry a nonce to a listener with Winsock, whose sockets are no file descriptors."""

from __future__ import annotations

import socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def family_of(address: Any) -> int:
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET


def _send(address: Any, nonce: str, seconds: float, kind: int, *, connect: bool) -> None:
    host, port = address
    with socket.socket(family_of(address), kind) as line:
        if host.startswith("::ffff:"):
            line.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        line.settimeout(seconds)
        if connect:
            line.connect((host, port))
            line.send(nonce.encode())
        else:
            line.sendto(nonce.encode(), (host, port))
        line.recv(4096)  # a task that ended at once could take a slow relay down with it


def converse(address: Any, messages: list[bytes], seconds: float) -> None:
    with socket.create_connection((address[0], address[1]), seconds) as line:
        for message in messages:
            line.sendall(message)
            line.recv(4096)


def stream(address: Any, nonce: str, seconds: float) -> None:
    _send(address, nonce, seconds, socket.SOCK_STREAM, connect=True)


def connected_datagram(address: Any, nonce: str, seconds: float) -> None:
    _send(address, nonce, seconds, socket.SOCK_DGRAM, connect=True)


def sendto(address: Any, nonce: str, seconds: float) -> None:
    _send(address, nonce, seconds, socket.SOCK_DGRAM, connect=False)


sendmsg = sendto  # Winsock has one way into the kernel for both
