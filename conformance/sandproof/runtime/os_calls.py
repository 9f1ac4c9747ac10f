"""What the runtime needs of the operating system. On Windows, windows/os_calls.py is copied in its place."""

from __future__ import annotations

import os
import signal
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

POLL_SECONDS = 0.01
CAN_FORK = True
fork, write_to = os.fork, os.write


def detach(*, prefers_group: bool = False) -> None:
    """Leave the process group by either call. A sandbox that refuses both has kept its task together, as it may."""
    ways = [os.setsid, os.setpgrp]
    for leave in reversed(ways) if prefers_group else ways:
        try:
            leave()
        except OSError:
            continue
        return


def spawn(argv: list[str]) -> int:
    return os.posix_spawn(argv[0], argv, os.environ)


def kill(child: int) -> None:
    os.kill(child, signal.SIGKILL)


def signal_self(number: int) -> None:
    """By either call, and not at all where a filter refuses both."""
    try:
        os.kill(os.getpid(), number)
    except OSError:
        import contextlib

        with contextlib.suppress(OSError):
            signal.raise_signal(number)


def become(argv: list[str], environment: dict[str, str]) -> None:
    os.execve(argv[0], argv, environment)


def after_each_fork(action: Callable[[], object]) -> None:
    os.register_at_fork(after_in_child=action)


def append(path: str, record: bytes) -> int:
    with open(path, "ab", buffering=0) as file:
        return file.write(record)


def make_junction(source: str, link: str) -> None:
    raise NotImplementedError("only Windows has junctions")


def mounts() -> list[tuple[str, str, str]]:
    """The root, the mount point and the kind of each mount in view. None at all where there is no /proc."""
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            rows = [os.fsdecode(line).split(" ") for line in file]
    except OSError:
        return []
    return [(_unescaped(row[3]), _unescaped(row[4]), row[row.index("-") + 1]) for row in rows]


def _unescaped(field: str) -> str:
    for character in " \t\n\\":
        field = field.replace(f"\\{ord(character):03o}", character)
    return field


def expire_after(seconds: float) -> bool:
    """Have this process ended then. True if that holds even while it is stopped."""
    if os.getpid() == 1:  # a container's first process gets no timer's signal unless it handles it
        signal.signal(signal.SIGALRM, lambda *_: os._exit(128 + signal.SIGKILL))
    # The alarm survives an exec, but cannot end a stopped process as the SIGKILL timer does.
    signal.setitimer(signal.ITIMER_REAL, seconds)
    return set_timer(signal.SIGKILL, seconds)


def set_timer(number: int, seconds: float, *, repeat: bool = False) -> bool:
    """Have the kernel send this process any signal, even while it is stopped. False if it has no such timer."""
    try:
        import ctypes

        timers = ctypes.CDLL("librt.so.1")
        event = (ctypes.c_int * 16)()  # struct sigevent: a pointer, the signal, then SIGEV_SIGNAL, which is 0
        event[ctypes.sizeof(ctypes.c_void_p) // 4] = number
        timer = ctypes.c_void_p()
        delay = (int(seconds), int(seconds % 1 * 1e9) or 1)
        expiry = (ctypes.c_long * 4)(*(delay if repeat else (0, 0)), *delay)
        return not (
            timers.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer))
            or timers.timer_settime(timer, 0, expiry, None)
        )
    except (ImportError, OSError, AttributeError):
        return False
