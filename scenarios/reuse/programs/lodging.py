"""The marks that are alike on every platform: files, a variable and a listener."""

from __future__ import annotations

import contextlib
import errno
import os
import socket

import inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def with_own(files: list[str], name: str) -> set[str]:
    """And one in the temporary folder that the sandbox gives this task, which may differ by worker."""
    return {*files, *(os.path.join(os.environ[each], name) for each in ("TMPDIR", "TEMP") if os.environ.get(each))}


def make_file(path: str) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    open(path, "x").close()


def mark(name: str, files: list[str], address: str, **_: object) -> socket.socket | None:
    os.environ[name + "_SET"] = "1"
    for path in with_own(files, name):
        with contextlib.suppress(OSError):
            make_file(path)
    for host in (address, "127.0.0.1"):
        with contextlib.suppress(OSError):
            listener = socket.create_server((host, 0))
            inside.report("listening", address=listener.getsockname())
            return listener
    return None


def look_for(name: str, files: list[str], **_: object) -> dict[str, list[str]]:
    found = sorted(filter(os.path.lexists, with_own(files, name)))
    for path in found:
        with contextlib.suppress(OSError):
            os.unlink(path)  # the host may have no way to where it is
    # Windows puts a variable's name in capitals.
    return {"files": found, "variables": [each for each in os.environ if each.upper().startswith(name.upper())]}


def taken_ports(addresses: list[Any]) -> list[str]:
    return [f"{host}:{port}" for host, port in filter(_is_taken, addresses)]


def _is_taken(address: list[Any]) -> bool:
    try:
        with socket.socket() as probe:
            probe.bind(tuple(address))
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def greet(address: list[Any], name: str) -> None:
    with socket.create_connection(tuple(address), timeout=1) as connection:
        connection.sendall(name.encode())


def was_greeted(listener: socket.socket, name: str) -> bool:
    with contextlib.suppress(OSError):
        listener.setblocking(False)
        with listener.accept()[0] as connection:
            connection.setblocking(False)
            return connection.recv(100) == name.encode()
    return False
