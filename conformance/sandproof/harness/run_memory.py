"""What a run learns once about the healthy sandbox, for every scenario that needs it."""

import hashlib
from collections.abc import Callable
from typing import Any

import msgspec

from sandproof.harness.checks import Check
from sandproof.harness.context import RunContext
from sandproof.receipt import store, verdicts
from sandproof.receipt.model import CheckRecord


def learn_once(context: RunContext, check: Check, topic: object, learn: Callable[[], Any]) -> Any:
    """The plain JSON that `learn` gives, which must depend on nothing but the sandbox and the `topic`.

    Each scenario gets the checks that were made on the way. A false answer, or one with a missed check, is not kept,
    so one bad launch cannot spoil other scenarios. What follows must not depend on which scenario did the learning.
    """
    key = msgspec.json.encode([context.adapter, context.options, context.is_control, topic], enc_hook=str)
    name = f"learned-{hashlib.sha256(key).hexdigest()[:32]}"
    path = context.scratch.path / f"{name}.json"
    with context.scratch.lock(name):
        if path.exists():
            answer, records = msgspec.json.decode(path.read_bytes(), type=tuple[Any, list[CheckRecord]])
            check.records += records
            return answer
        first = len(check.records)
        answer = learn()
        if answer and all(map(verdicts.holds, records := check.records[first:])):
            store.write_atomically(path, msgspec.json.encode([answer, records]))
        return answer
