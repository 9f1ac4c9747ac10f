"""How a program is laid into the workspace, named in the request, and heard from.

Each kind of task that an adapter `takes` has one type of program, and registers one `deliver` for it.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from msgspec.structs import replace

from sandproof import system
from sandproof.harness.bench import Bench
from sandproof.harness.channel import Channel, Event
from sandproof.harness.program import PYTHON_FLAGS, Program, host_interpreter, interpreter
from sandproof.protocol import Request


class Deliverable(Protocol):
    name: str


class Line(Protocol):
    """The harness's end of the line to one task's program."""

    def new_events(self, stdout: bytearray) -> list[Event]: ...

    def without_events(self, stdout: bytearray) -> bytes: ...

    def is_intact(self) -> bool: ...

    def send(self, name: str, content: bytes = b"") -> bool:
        """False if the program cannot be reached."""


@dataclass(frozen=True)
class Delivery:
    request: Request
    line: Line
    # Finds the program's own processes, whoever their parent is.
    processes: Callable[[], list[system.Held]]


@functools.singledispatch
def deliver(program: Deliverable, bench: Bench, request: Request, order: dict[str, Any], file_mode: int) -> Delivery:
    """Complete a request whose `argv` holds only the program's arguments. In the control, `argv` is what is run."""
    raise TypeError(f"{program!r} is not a kind of program that can be run")


@deliver.register
def _python(program: Program, bench: Bench, request: Request, order: dict[str, Any], file_mode: int) -> Delivery:
    channel = Channel(Path(request.workspace), request.task_id, program, order, file_mode)
    python, libraries = host_interpreter() if bench.is_control else interpreter(bench.adapter)
    argv = [python, *PYTHON_FLAGS, channel.entry, *request.argv]
    request = replace(request, argv=argv, readable=[*libraries, *request.readable])
    return Delivery(request, channel, lambda: system.running(PYTHON_FLAGS, channel.entry))
