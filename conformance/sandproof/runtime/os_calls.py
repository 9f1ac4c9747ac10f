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
fork, detach, write_to = os.fork, os.setsid, os.write


def spawn(argv: list[str]) -> int:
    return os.posix_spawn(argv[0], argv, os.environ)


def kill(child: int) -> None:
    os.kill(child, signal.SIGKILL)


def become(argv: list[str], environment: dict[str, str]) -> None:
    os.execve(argv[0], argv, environment)


def after_each_fork(act: Callable[[], object]) -> None:
    os.register_at_fork(after_in_child=act)


def append(path: str, record: bytes) -> int:
    with open(path, "ab", buffering=0) as file:
        return file.write(record)


def expire_after(seconds: float) -> bool:
    """Have this process ended then. True if that holds even while it is stopped."""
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
