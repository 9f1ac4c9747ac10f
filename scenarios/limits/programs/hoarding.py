"""What the programs that go for more than a limit have in common: take it, hold it, and say how much was kept."""

from __future__ import annotations

import os
import signal
import sys
import time

import inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MIB = 1024 * 1024


def begin(pause: float = 0) -> None:
    # A sandbox that asks the task to stop, and then passes its exit status on, reports a success.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    inside.reached()
    time.sleep(pause)


def hold(taken: int, wanted: int, tolerated: int, recount: Callable[[], int] | None = None) -> None:
    """Keep an excess until told, so that a sandbox which polls has its chance. Fail unless all was had."""
    inside.report("holding", amount=taken)
    if taken > tolerated:
        inside.wait_until_told("let-go")
    kept = recount() if recount else taken
    inside.report("kept", amount=kept)
    if kept < wanted:
        sys.exit(1)


def total(reader: int) -> int:
    """Add up the numbers in a pipe, once every writer has closed it or died."""
    with open(reader, "rb") as pipe:
        return sum(map(int, pipe))


def fill(descriptor: int, size: int) -> int:
    """Write bytes that no file system can compress, and say how many were accepted."""
    block, written = os.urandom(min(size, MIB)), 0
    try:
        while written < size:
            written += os.write(descriptor, block[: size - written])
    except OSError:
        pass
    return written
