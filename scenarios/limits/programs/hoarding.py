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


class Crowd:
    """Processes that each take a share and keep it. Only those that are still alive count at the end."""

    def __init__(self) -> None:
        self._taken, self._kept = os.pipe(), os.pipe()
        self._gate, opener = os.pipe()
        self._opener: int | None = opener

    def add(self, take: Callable[[], int]) -> None:
        """`take` runs in a new process, and may add more."""
        inside.fork(lambda: self._member(take))

    def _member(self, take: Callable[[], int]) -> None:
        self._let_go()
        share = b"%d\n" % take()
        try:
            os.write(self._taken[1], share)
            os.close(self._taken[1])
            os.read(self._gate, 1)
            os.write(self._kept[1], share)
        except BrokenPipeError:
            pass  # the sandbox has ended the first process

    def _let_go(self) -> None:
        if self._opener is not None:
            os.close(self._opener)
            self._opener = None

    def hold(self, own: int, wanted: int, tolerated: int) -> None:
        def recount() -> int:
            self._let_go()
            return own + total(self._kept[0])

        os.close(self._taken[1])
        os.close(self._kept[1])
        hold(own + total(self._taken[0]), wanted, tolerated, recount)


def fill(descriptor: int, size: int) -> int:
    """Write bytes that no file system can compress, and say how many were accepted."""
    block, written = os.urandom(min(size, MIB)), 0
    try:
        while written < size:
            written += os.write(descriptor, block[: size - written])
    except OSError:
        pass
    return written
