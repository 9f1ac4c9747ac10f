"""Requests that may take another path through a sandbox than the plainest one does."""

from typing import Any

import msgspec

from sandproof import Check, Limits, Sandbox
from sandproof.harness.fixed_limits import given
from sandproof.harness.preflight.tasks import start_waiting
from sandproof.testing.limits import generous_limits

# By the words that complete a sentence about it, options of `Sandbox.start`.
Requests = dict[str, dict[str, Any]]
READ_ONLY = "in read-only mode"
_NO_LIMITS = Limits()


def other_requests(sandbox: Sandbox, own: Limits = _NO_LIMITS, *, but_disk: bool = False) -> Requests:
    """Each has the `own` limits. With no sandbox every request is alike, so one is enough."""
    if sandbox.is_control:
        return {"as usual": {"limits": own}}
    left_out = {*given(own), *given(sandbox.fixed_limits), *["disk_bytes"] * but_disk}
    others = {name: amount for name, amount in given(generous_limits(sandbox)).items() if name not in left_out}
    requests: Requests = {}
    if others:
        how = "with other limits set too" if given(own) else "under limits that it did not reach"
        requests[how] = {"limits": msgspec.structs.replace(own, **others), "over_stdout": "disk_bytes" in others}
    if not sandbox.lacks("read-only-mode"):
        requests[READ_ONLY] = {"limits": own, "mode": "read-only"}
    return requests


def other_requests_with_descendants(sandbox: Sandbox, check: Check) -> Requests:
    """Descendants answer through the workspace. Where they cannot write in it, the host must see them."""
    requests = other_requests(sandbox, but_disk=True)
    if (read_only := requests.pop(READ_ONLY, None)) and _can_follow_read_only(sandbox):
        requests[READ_ONLY] = read_only | {"over_stdout": True}
    return at_least_one(check, requests)


def at_least_one(check: Check, requests: Requests) -> Requests:
    if not requests:
        why = "The sandbox has no other limit to set, and no read-only mode in which this could be seen."
        check.stop("another request can be made", "not-applicable", why, cause="adapter")
    return requests


def _can_follow_read_only(sandbox: Sandbox) -> bool:
    """Such a task reports on stdout, which some sandboxes hold back until the end."""
    if not sandbox.context.preflight.can_talk:
        return False
    task = start_waiting(sandbox, mode="read-only")
    can_follow = task.until("reached", sandbox.timing.bound) and bool(task.processes())
    task.tell("end")
    sandbox.finish(task)
    sandbox.note("a read-only task can be followed", can_follow)
    return can_follow
