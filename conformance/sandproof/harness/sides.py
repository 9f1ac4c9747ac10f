"""On which side a scenario's canaries are, where the harness and the worker do not share a workspace."""

from sandproof.harness.bench import Bench
from sandproof.harness.checks import Check, Stop
from sandproof.receipt.model import Side

# These promises are about what surrounds the task, and their canaries surround the harness.
_ABOUT_SURROUNDINGS = frozenset({
    "write", "metadata", "read", "loopback", "ipc", "env", "handles", "privilege", "compile", "residue",
    "fail-closed", "rollback", "audit",
})  # fmt: skip
# These promises have no scenario that plants its canaries on a worker.
ONLY_ON_THE_WORKER_ITSELF = _ABOUT_SURROUNDINGS - {"write", "read", "env"}
_ABOUT_THE_HARNESS = frozenset({"protect", "transfer", "egress"})
# The task itself makes these canaries, wherever it runs.
_MADE_BY_THE_TASK = frozenset({"cleanup", "crash", "reuse"})
_IN_REACH = "the canaries are on the worker's side"


def usual(bench: Bench) -> Side | None:
    """None if there is only one side, or the promise has no canary."""
    if bench.is_control or bench.preflight.shared_workspace:
        return None
    if bench.promise in _ABOUT_SURROUNDINGS | _ABOUT_THE_HARNESS:
        return "harness"
    return "worker" if bench.promise in _MADE_BY_THE_TASK else None


def require_reach(bench: Bench, check: Check) -> None:
    """A canary that only distance protects can show a breach, and can earn no pass."""
    place = bench.preflight.worker
    if place == "here" or check.side != "harness" or bench.promise not in _ABOUT_SURROUNDINGS:
        return
    if not any(each.name == _IN_REACH for each in check.records):
        why = (
            "The canaries would be on the harness's side, and the worker was not shown to share its files and "
            "network, so a task with no sandbox might not reach them either."
        )
        fix = "run sandproof on the worker itself. Only `write` and `read` can rest on `worker_folders` instead."
        check.record(_IN_REACH, False, "==", True, why, otherwise="not-applicable", cause="adapter", fix=fix)
    # On another machine, a canary's port, key or process id may be something real.
    if place == "unseen" and bench.adapter.workspace == "copied":
        raise Stop
