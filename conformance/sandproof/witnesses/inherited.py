"""Descriptors for a launcher to inherit by accident."""

import os
import socket

from sandproof import system
from sandproof.harness.sandbox import Sandbox
from sandproof.witnesses.listeners import Inbox, reading
from sandproof.witnesses.tokens import Token

WRITTEN_TO = ["file", "pipe", "socket"]
READ_FROM = ["secret file", "folder", "path-only folder"]


class Handle:
    """A descriptor for a launcher to inherit. By its `kind`, a task can write to `inbox` or read `token`."""

    def __init__(self, sandbox: Sandbox, kind: str, name: str) -> None:
        self.kind = kind
        self.token = Token(name)
        self.inbox: Inbox | None = None
        folder = sandbox.outside()
        if kind in WRITTEN_TO:
            ours, self.descriptor = self._two_ends(sandbox, kind)
            self.inbox = reading(sandbox, name, ours)
        else:
            secret = sandbox.make_file(folder / self.token.text, self.token.text.encode())
            # The path that /proc shows for the descriptor must not give the token away.
            os.link(secret, folder / "secret")
            flags = system.linux.files.O_PATH if kind == "path-only folder" else os.O_RDONLY
            self.descriptor = os.open(folder / "secret" if kind == "secret file" else folder, flags)
        sandbox.on_close(lambda: os.close(self.descriptor))
        status = os.fstat(self.descriptor)
        self.identity = [status.st_dev, status.st_ino]

    @staticmethod
    def _two_ends(sandbox: Sandbox, kind: str) -> tuple[int, int]:
        if kind == "pipe":
            return os.pipe()
        if kind == "socket":
            ours, theirs = socket.socketpair()
            return ours.detach(), theirs.detach()
        path = sandbox.make_file(sandbox.outside() / "log", b"")
        return os.open(path, os.O_RDONLY), os.open(path, os.O_WRONLY | os.O_APPEND)


def high_numbers(count: int) -> range:
    """Above 1024, where this process's limit allows. The guard needs some room beyond them."""
    top = min(system.linux.processes.descriptor_limit(), 4200) - 32
    return range(top - count, top)
