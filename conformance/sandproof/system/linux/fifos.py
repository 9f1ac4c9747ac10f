"""A FIFO that never yields a byte, and shows whether anything is waiting for one."""

import os
import select
from pathlib import Path


class SilentPipe:
    """This process holds the only writing end, so a reader gets end-of-file as soon as it has gone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        os.mkfifo(path)
        path.chmod(0o644)
        reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._writer = os.open(path, os.O_WRONLY)
        os.close(reader)

    def has_reader(self) -> bool:
        poller = select.poll()
        poller.register(self._writer, select.POLLERR)
        return not poller.poll(0)

    def close(self) -> None:
        os.close(self._writer)
