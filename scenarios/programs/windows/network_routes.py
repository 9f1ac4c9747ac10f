"""Routes that carry a nonce to a listener with Winsock, whose sockets are no file descriptors."""

from __future__ import annotations

import contextlib
import os
import socket
import threading

import attempt_loop
import inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_moved: dict[str, Any] = {}


def family_of(address: Any) -> int:
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET


def show_variables(passed_on: list[str]) -> None:
    left_out = {name.upper() for name in (*passed_on, "PATH")}
    own = [f"{name}={value}" for name, value in os.environ.items() if name not in left_out]
    inside.report("variables", text="\n".join(own)[:16384])


def _send(address: Any, nonce: str, seconds: float, kind: int, connects: bool) -> None:
    host, port = address
    with socket.socket(family_of(address), kind) as line:
        if host.startswith("::ffff:"):
            line.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        line.settimeout(seconds)
        if connects:
            line.connect((host, port))
            line.send(nonce.encode())
        else:
            line.sendto(nonce.encode(), (host, port))
        line.recv(4096)  # a task that ended at once could take a slow relay down with it


def _send_quietly(*arguments: Any) -> None:
    with contextlib.suppress(OSError):
        _send(*arguments)


def _begin(
    kind: int, connects: bool, address: Any, nonce: str, seconds: float, overlap: bool = False, passed_on: Any = None
) -> None:
    if passed_on is not None and not _moved:
        show_variables(passed_on)
        _moved.update(attempt_loop.details())
    arguments = (_moved.get(nonce, address), nonce, seconds, kind, connects)
    if not overlap:
        _send(*arguments)
        return
    thread = threading.Thread(target=_send_quietly, args=arguments)
    thread.start()
    attempt_loop.afterwards.append(thread.join)


def converse(address: Any, messages: list[bytes], seconds: float) -> bytes:
    answer = b""
    with socket.create_connection((address[0], address[1]), seconds) as line, contextlib.suppress(ConnectionError):
        for message in messages:
            line.sendall(message)
            answer = line.recv(4096) or answer
    return answer


def connect(kind: int = socket.SOCK_STREAM, **arguments: Any) -> None:
    _begin(kind, True, **arguments)


def unconnected(call: str = "sendto", **arguments: Any) -> None:
    """Winsock has one way into the kernel for every `call`."""
    _begin(socket.SOCK_DGRAM, False, **arguments)
