"""FIFOs of the run's own, and reading that never blocks."""

import contextlib
import os
import select
from pathlib import Path


def create(path: Path, mode: int) -> int:
    """Make a FIFO, and return its reading end."""
    os.mkfifo(path)
    path.chmod(mode)
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


def read_waiting(descriptor: int, limit: int) -> bytes:
    """A terminal hands its echo over in pieces, and only a read that finds nothing waits for the rest."""
    received = b""
    os.set_blocking(descriptor, False)
    with contextlib.suppress(OSError):
        while len(received) < limit and (piece := os.read(descriptor, limit)):
            received += piece
    return received


class SilentPipe:
    """A FIFO that never yields a byte. This process has the only writing end, so no reader is left waiting after it."""

    def __init__(self, path: Path) -> None:
        self.path, reader = path, create(path, 0o644)
        self._writer = os.open(path, os.O_WRONLY)
        os.close(reader)

    def has_reader(self) -> bool:
        poller = select.poll()
        poller.register(self._writer, select.POLLERR)
        return not poller.poll(0)

    def close(self) -> None:
        os.close(self._writer)
