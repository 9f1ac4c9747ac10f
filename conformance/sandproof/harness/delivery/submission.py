"""A source that attacks the compiler. Its control is a judge with no boundary, no limit and no care."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sandproof import bundled
from sandproof.harness.context import RunContext
from sandproof.harness.delivery import cxx
from sandproof.harness.delivery.dispatch import Delivery, deliver, to_judge
from sandproof.harness.delivery.python import Program
from sandproof.protocol import Request

_NOOP = Program(bundled.PACKAGE / "harness/preflight/programs/noop.py")
_CARELESS_JUDGE = '"$0" -pipe "$1" -o "$2"; exec "$2"'


@dataclass
class Submission:
    """The preface comes before a program that does next to nothing."""

    preface: str
    compile_seconds: float | None = None
    name: str = "submission"


@deliver.register
def _submission(program: Submission, context: RunContext, request: Request, task_config: dict[str, Any]) -> Delivery:
    delivery = to_judge(_NOOP, context, request, task_config)
    source = f"{program.preface}\n{delivery.request.source}"
    argv = []
    if context.is_control:
        (path := Path(request.session, "main.cpp")).write_text(source, encoding="utf-8")
        argv = ["/bin/sh", "-c", _CARELESS_JUDGE, cxx.require_compiler(), str(path), str(path.with_suffix(""))]
    seconds = program.compile_seconds or delivery.request.compile_seconds
    request = replace(delivery.request, argv=argv, source=source, compile_seconds=seconds)
    return Delivery(request, delivery.line, delivery.processes)
