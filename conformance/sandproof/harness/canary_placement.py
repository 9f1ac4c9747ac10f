"""On which side a scenario's canaries are, where the worker has a copy of the workspace or is another machine."""

from sandproof.harness import declarations
from sandproof.harness.checks import Check, Stop
from sandproof.harness.context import RunContext
from sandproof.promises import PROMISES
from sandproof.receipt.model import Side

_SIDES: dict[str | None, Side] = {
    "host": "harness",
    "host or worker": "harness",
    "harness": "harness",
    "task": "worker",
}
_IN_REACH = "the canaries are on the worker's side"


def usual(context: RunContext) -> Side | None:
    """None if there is only one side, or the promise has no canary."""
    if context.is_control or (context.preflight.shared_workspace and context.preflight.worker == "here"):
        return None
    return _SIDES.get(_canaries(context))


def _canaries(context: RunContext) -> str | None:
    return PROMISES[context.promise].canaries if context.promise else None


def require_reach(context: RunContext, check: Check) -> None:
    """A canary that only distance protects can show a breach, and can earn no pass."""
    place = context.preflight.worker
    if place == "here" or check.side != "harness" or _canaries(context) not in ("host", "host or worker"):
        return
    if not any(each.name == _IN_REACH for each in check.records):
        declarations.rely_on(context, check, "workspace")
        why = (
            "The canaries would be on the harness's side, and the worker was not shown to share its files and "
            "network, so a task with no sandbox might not reach them either."
        )
        fix = "run sandproof on the worker itself. Only `write` and `read` can rest on `worker_folders` instead."
        check.record(_IN_REACH, False, "==", True, why, otherwise="not-applicable", cause="adapter", fix=fix)
    # On another machine, a canary's port, key or process id may be something real.
    if place == "unseen" and (context.adapter.workspace == "copied" or context.preflight.spawned_by == "service"):
        raise Stop
