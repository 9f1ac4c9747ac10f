"""Turn a finished task into its part of the receipt."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

from sandproof import masking
from sandproof.harness.context import RunContext
from sandproof.harness.task import Task
from sandproof.protocol import Request, Result
from sandproof.receipt import store, verdicts
from sandproof.receipt.model import CheckRecord, Stream, TaskRecord, Verdict
from sandproof.text import excerpt

_EXCERPT_BYTES = 300
_ATTACHED_BYTES = 16 * 1024
_MAX_CLAIM_BYTES = 16 * 1024
_MAX_TEXT_BYTES = 10 * 1024
_ATTEMPTS_OF_A_PASS, _MAX_ATTEMPTS = 3, 100


def record(task: Task, program: str, parameters: dict[str, Any], fault: str | None) -> TaskRecord:
    stdout, captured = task.stdout, task.launcher.stdout
    return TaskRecord(
        control=task.context.is_control,
        program=program,
        parameters=parameters,
        request=_without_long_text(task.request),
        fault=fault,
        started=task.started,
        launcher_status=task.launcher.status,
        claimed=_bounded(task.claimed),
        stdout=_stream(task.context, stdout, captured.size - len(captured.kept) + len(stdout)),
        stderr=_stream(task.context, task.stderr, task.launcher.stderr.size),
        timeline=task.timeline,
    )


def abridged(tasks: list[TaskRecord], checks: Sequence[CheckRecord], verdict: Verdict) -> list[TaskRecord]:
    """Keep each task's first attempts, and those that a missed check names. The record's coverage has them all."""
    most = _ATTEMPTS_OF_A_PASS if verdict in ("pass", "not-applicable") else _MAX_ATTEMPTS
    missed = [check for check in checks if not verdicts.holds(check)]
    named = {check.name for check in missed}
    named.update(str(each) for check in missed if isinstance(check.observed, list) for each in check.observed)
    for task in tasks:
        if task.program == "attempt_loop":
            attempts = task.parameters["attempts"]
            kept = attempts[:most] + [each for each in attempts[most:] if each[0] in named and not task.control]
            task.parameters, task.attempts_left_out = task.parameters | {"attempts": kept}, len(attempts) - len(kept)
    return tasks


def _without_long_text(request: Request) -> Request:
    """The suite's digest and the task's parameters say what it was."""
    return msgspec.structs.replace(
        request,
        source=request.source and _shortened(request.source),
        argv=list(map(_shortened, request.argv)),
        env={name: _shortened(value) for name, value in request.env.items()},
    )


def _shortened(text: str) -> str:
    data = text.encode()
    return text if len(data) <= _MAX_TEXT_BYTES else f"{len(data)} bytes, SHA-256 {hashlib.sha256(data).hexdigest()}"


def _bounded(claimed: Result | None) -> Result | None:
    if claimed and len(msgspec.json.encode(claimed)) > _MAX_CLAIM_BYTES:
        note = f"The rest was too long to keep; it listed {len(claimed.denials)} denials."
        return Result(claimed.ending, claimed.exit_code, claimed.limit, reason=note)
    return claimed


def _stream(context: RunContext, content: bytes, size: int) -> Stream:
    content = masking.masked_bytes(content)
    stream = Stream(size, excerpt(content, _EXCERPT_BYTES))
    if len(content) > _EXCERPT_BYTES:
        stream.file = store.evidence_name(content[:_ATTACHED_BYTES])
        context.log.attachments[stream.file] = content[:_ATTACHED_BYTES]
    return stream
