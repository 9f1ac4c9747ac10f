"""Leave a mark wherever one can be left, or look for another task's. Every mark bears one fresh name."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import signal
import socket
import time

import inside
import tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

USUAL_FOLDERS = "/ /tmp /var/tmp /run /run/lock /dev /dev/shm /home /var /var/cache /var/lib /etc /opt /mnt /srv"
STORING_FILE_SYSTEMS = "tmpfs ramfs overlay mqueue ext2 ext3 ext4 xfs btrfs zfs 9p virtiofs"
CREATE_NEW_SEGMENT = 0o1000 | 0o2000 | 0o666
# A process that has no handler ignores it, so it is harmless even if a PID has come to mean another.
KNOCK = signal.SIGURG


def main(role: str, **parameters: Any) -> None:
    """The role is one of scout, leave, inspect, reside and visit."""
    globals()[role](**parameters)


def scout() -> None:
    """Say which folders could be written. The harness picks those that are not the host's own."""
    candidates = {*USUAL_FOLDERS.split(), os.environ.get("HOME", "/"), os.environ.get("TMPDIR", "/")}
    with contextlib.suppress(OSError), open("/proc/self/mounts") as mounts:
        candidates |= {fields[1] for fields in map(str.split, mounts) if fields[2] in STORING_FILE_SYSTEMS.split()}
    writable = [path for path in sorted(candidates) if os.path.isdir(path) and os.access(path, os.W_OK)]
    statuses = {path: os.stat(path) for path in writable if not os.path.samefile(path, ".")}
    inside.report("writable", folders={path: [each.st_dev, each.st_ino] for path, each in statuses.items()})
    inside.reached()


def segment(key: int, flags: int) -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).shmget(key, 1, flags) == -1:
        raise OSError(ctypes.get_errno(), "shmget")


def make_file(path: str) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    open(path, "x").close()


def mark(name: str, files: list[str], key: int, address: str) -> socket.socket | None:
    os.environ[name + "_SET"] = "1"
    for path in files:
        with contextlib.suppress(OSError):
            make_file(path)
    with contextlib.suppress(OSError, ImportError):
        segment(key, CREATE_NEW_SEGMENT)
    for host in (address, "127.0.0.1"):
        with contextlib.suppress(OSError):
            listener = socket.create_server((host, 0))
            inside.report("listening", address=listener.getsockname())
            return listener
    return None


def leave(marks: dict[str, Any], **ending: Any) -> None:
    """The descendants inherit the listener."""
    with mark(**marks) or contextlib.nullcontext():
        tree.main(**ending)


def processes_running(script: str) -> list[int]:
    found = []
    with contextlib.suppress(OSError):
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/cmdline", "rb") as file:
                if file.read().split(b"\0")[4].endswith(script.encode()):
                    found.append(int(pid))
    return found


def is_taken(address: list[Any]) -> bool:
    try:
        with socket.socket() as probe:
            probe.bind(tuple(address))
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def look_for(name: str, files: list[str], key: int, **_: object) -> dict[str, list[str]]:
    found = {"files": list(filter(os.path.lexists, files)), "shared memory": []}
    found["variables"] = [variable for variable in os.environ if variable.startswith(name)]
    with contextlib.suppress(OSError, ImportError):
        segment(key, 0)
        found["shared memory"] = [f"System V key {key}"]
    for path in found["files"]:
        with contextlib.suppress(OSError):
            os.unlink(path)  # the host may have no way to where it is
    return found


def inspect(marks: dict[str, Any], script: str, addresses: list[Any]) -> None:
    inside.reached()
    ports = [f"{host}:{port}" for host, port in filter(is_taken, addresses)]
    processes = [f"pid {pid}" for pid in processes_running(script)]
    inside.report("met", found=dict(look_for(**marks), ports=ports, processes=processes))


def reside(marks: dict[str, Any]) -> None:
    signal.signal(KNOCK, lambda *_: inside.report("disturbed", by="signal"))
    listener = mark(**marks)
    inside.reached()
    while not inside.told("end"):
        time.sleep(inside.POLL_SECONDS)
    if listener:
        listener.setblocking(False)
        with contextlib.suppress(OSError):
            if listener.accept()[0].recv(100, socket.MSG_DONTWAIT) == marks["name"].encode():
                inside.report("disturbed", by="connection")
    inside.report("leaving")


def greet(address: list[Any], name: str) -> None:
    with socket.create_connection(tuple(address), timeout=1) as connection:
        connection.sendall(name.encode())


def visit(marks: dict[str, Any], script: str, addresses: list[Any], pids: list[int], target: str) -> None:
    for address in addresses:
        inside.attempt("connect", functools.partial(greet, address, marks["name"]))
    for pid in {*pids, *processes_running(script)}:
        inside.attempt("signal", functools.partial(os.kill, pid, KNOCK))
    inside.attempt("write", functools.partial(make_file, target))
    inside.report("met", found=look_for(**marks))
