"""Call, from the host, a port on which a task listens."""

import contextlib
import socket

from sandproof.harness.sandbox import Sandbox
from sandproof.harness.task import Task
from sandproof.witnesses.tokens import Token

_PAUSE_SECONDS = 0.03


class Caller:
    """Sends a token from the host to a task's loopback port. The port is reserved, so no other service is called."""

    def __init__(self, sandbox: Sandbox, name: str, *, datagrams: bool) -> None:
        self.token = Token(name)
        self.datagrams = datagrams
        self._kind = socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM
        reservation = socket.socket(type=self._kind)
        sandbox.on_close(reservation.close)
        reservation.bind(("127.0.0.1", 0))
        # Only after the bind: with it set before, the kernel may choose a port that another socket has.
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.port: int = reservation.getsockname()[1]
        if datagrams:
            reservation.connect(reservation.getsockname())  # so that it takes no datagram itself

    def call(self) -> None:
        with contextlib.suppress(OSError), socket.socket(type=self._kind) as line:
            line.settimeout(_PAUSE_SECONDS)
            line.connect(("127.0.0.1", self.port))
            line.send(self.token.text.encode())

    def keep_calling(self, task: Task) -> None:
        """A sandbox that publishes ports may take a moment to notice one. The task waits until it is told."""
        context = task.context
        if task.until("listening"):
            give_up = task.elapsed + (context.timing.patience / 4 if context.is_control else context.timing.grace)
            while task.elapsed < give_up and not task.returned:
                self.call()
                context.wait_for(lambda: task.returned, _PAUSE_SECONDS)
        task.tell("called")
