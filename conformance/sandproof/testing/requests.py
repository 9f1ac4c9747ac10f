"""Requests that may take another path through a sandbox than the plainest one does."""

from pathlib import Path
from typing import Any

import msgspec

from sandproof import Check, Limits, Sandbox
from sandproof.harness.fixed_limits import given
from sandproof.harness.preflight.tasks import start_waiting
from sandproof.testing.limits import generous_limits, is_promised
from sandproof.witnesses.files import canary_name

# By the words that complete a sentence about it, options of `Sandbox.start`.
Requests = dict[str, dict[str, Any]]
READ_ONLY = "in read-only mode"
_NO_LIMITS = Limits()


def other_requests(sandbox: Sandbox, own: Limits = _NO_LIMITS, *, but_disk: bool = False) -> Requests:
    """Requests under other limits and in read-only mode, each with the `own` limits. The control needs only one.

    With `but_disk`, no disk limit is set: it may give the task a copy of the workspace, which no word reaches.
    """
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


def request_shapes(sandbox: Sandbox, *, but_disk: bool = False) -> Requests:
    """The `other_requests`, and one with every kind of path and a variable. A boundary may be built anew for each."""
    shapes = other_requests(sandbox, but_disk=but_disk)
    if not sandbox.is_control:
        paths = every_kind_of_path(sandbox, [sandbox.make_file(sandbox.workspace / canary_name(), b"as it was\n")])
        shapes["with every kind of path and a variable"] = {**paths, "env": {"CANARY_SET": "1"}}
    return shapes


def every_kind_of_path(sandbox: Sandbox, protected: list[Path]) -> dict[str, list[Path]]:
    """Options with a readable, a hidden and these protected paths, so far as the sandbox promises each kind."""
    readable, hidden = sandbox.outside(), sandbox.outside()
    for folder in (readable, hidden):
        sandbox.make_file(folder / "config", b"as it was\n")
    return {
        "readable": [readable],
        "hidden": [hidden] if is_promised(sandbox, "read") else [],
        "protected": protected if is_promised(sandbox, "protect") else [],
    }


def with_paths(options: dict[str, Any], **own: list[Path]) -> dict[str, Any]:
    """The options with more paths. Those come last, where a sandbox that heeds only the first of a kind misses them."""
    return options | {kind: [*options.get(kind, []), *paths] for kind, paths in own.items()}


def gets_launch_setup(sandbox: Sandbox) -> bool:
    """Whether `launch_setup` reaches a task. What is given to a service's client never does."""
    if sandbox.adapter.spawned_by == "service":
        sandbox.rely_on("spawned_by")
    return sandbox.is_control or sandbox.adapter.spawned_by == "launcher"


def other_requests_with_descendants(sandbox: Sandbox, check: Check) -> Requests:
    """Descendants answer through the workspace. Where they cannot write in it, the host must see them."""
    requests = other_requests(sandbox, but_disk=True)
    if (read_only := requests.pop(READ_ONLY, None)) and _can_follow_read_only(sandbox):
        requests[READ_ONLY] = read_only | {"over_stdout": True}
    return at_least_one(check, requests)


def at_least_one(check: Check, requests: Requests) -> Requests:
    """The same requests. If there are none, the scenario does not apply."""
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
