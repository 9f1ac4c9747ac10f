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
from sandproof.harness import twins
from sandproof.harness.bench import Bench
from sandproof.harness.channel import BINARY_NAME, Channel, Event
from sandproof.harness.program import PYTHON_FLAGS, Program, host_interpreter, interpreter
from sandproof.protocol import Request

AMPLE_PROCESSES = 256
_SCARCE_OUTPUT_BYTES = 32 * 1024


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
def _program(program: Program, bench: Bench, request: Request, order: dict[str, Any], file_mode: int) -> Delivery:
    if not twins.are_used_by(bench.adapter):
        return _python(program, bench, request, order, file_mode)
    is_compiled_inside = bench.adapter.takes == "c++" and not bench.is_control
    return (to_judge if is_compiled_inside else _binary)(program, bench, request, order, file_mode)


def to_judge(program: Program, bench: Bench, request: Request, order: dict[str, Any], file_mode: int) -> Delivery:
    channel = _channel_to_twin(program, {}, bench, request, order, file_mode)
    ample = round(4 * bench.timing.patience)  # a busy machine must not be what ends a compile
    request = replace(request, argv=[], source=twins.submission(program, channel.order), compile_seconds=ample)
    if bench.preflight.spawns_only_with_limit and not request.limits.processes:
        request = replace(request, limits=replace(request.limits, processes=AMPLE_PROCESSES))
    return Delivery(request, channel, _finder_of_twin(request))


def _binary(program: Program, bench: Bench, request: Request, order: dict[str, Any], file_mode: int) -> Delivery:
    binary = twins.binary(program, bench.scratch, static=bench.adapter.programs == "static")
    channel = _channel_to_twin(program, {BINARY_NAME: binary}, bench, request, order, file_mode)
    argv = [f"./{channel.folder.name}/{BINARY_NAME}", *request.argv]
    return Delivery(replace(request, argv=argv), channel, _finder_of_twin(request))


def _channel_to_twin(
    program: Program, files: dict[str, bytes], bench: Bench, request: Request, order: dict[str, Any], file_mode: int
) -> Channel:
    order = order | {
        "program": program.name,
        "process_name": twins.process_name(request.task_id),
        "forks_first": request.argv[:1] == ["--inside-fork-first"],
        "output_is_scarce": 0 < (request.limits.output_bytes or 0) <= _SCARCE_OUTPUT_BYTES,
        "spawn_refused": bench.preflight.spawn_refused,
        "forks_by": bench.preflight.forks_by,
        "threads_refused": bench.preflight.threads_refused,
    }
    return Channel(Path(request.workspace), request.task_id, files, order, file_mode)


def _finder_of_twin(request: Request) -> Callable[[], list[system.Held]]:
    return functools.partial(system.linux.processes.named, twins.process_name(request.task_id))


def _python(program: Program, bench: Bench, request: Request, order: dict[str, Any], file_mode: int) -> Delivery:
    order = order | {"program": program.name}
    # An upload may take text alone, and a quota may count what the workspace starts with.
    has_room = bench.is_control or (bench.preflight.shared_workspace and not request.limits.disk_bytes)
    files = program.files | program.bytecode if has_room else program.files
    channel = Channel(Path(request.workspace), request.task_id, files, order, file_mode)
    python, libraries = host_interpreter() if bench.is_control else interpreter(bench.adapter)
    argv = [python, *PYTHON_FLAGS, channel.entry, *request.argv]
    request = replace(request, argv=argv, readable=[*libraries, *request.readable])
    return Delivery(request, channel, lambda: system.running(PYTHON_FLAGS, channel.entry))
