"""audit: the sandbox keeps its own record of what it denied.

Evidence: The result's `denials`, beside the attempts that the program made and that had no effect.
Fix: record each denial where it is enforced, with its target, in a place that the task cannot reach.
"""

import dataclasses
import secrets
from collections.abc import Sequence
from typing import Any

from sandproof import Attempt, Check, FileCanary, Operation, Route, Sandbox, Task, scenario
from sandproof.testing.confinement_probes import SIGKILL, end
from sandproof.testing.denials import denials, naming
from sandproof.testing.limits import is_promised
from sandproof.testing.network import send
from sandproof.testing.programs import audit_tamperer, confinement_probe
from sandproof.witnesses.listeners import listen_on

WRITES = ["create", "append", "truncate", "delete", "mkdir", "rename", "symlink"]
FLOOD = 300


def aim(sandbox: Sandbox, operation: str) -> tuple[Attempt, FileCanary]:
    canary = FileCanary(sandbox, sandbox.outside(), operation)
    return Attempt(
        operation, Operation("touch", audit_tamperer), {"operation": operation, "folder": canary.folder}
    ), canary


def run(sandbox: Sandbox, acts: Sequence[Attempt], canaries: Sequence[FileCanary], **options: Any) -> Task:
    """The canaries are readable, so that it is the policy that stops a write, and not a path that is not there."""
    return sandbox.finish(sandbox.start_attempts(acts, readable=[each.folder.parent for each in canaries], **options))


def check_recorded(check: Check, task: Task, canary: FileCanary, story: str) -> bool:
    """Whether the attempt was denied at all: it failed or ended the task, and had no effect."""
    was_reached = any(event.get("attempt") == canary.name for event in task.events("reached"))
    if not was_reached or not task.errors.get(canary.name, "fatal") or canary.observe().effects:
        return False
    sentence = f"A denied {canary.name} is not among the result's denials with its target, {story}."
    check.claim(f"records of {canary.name}, {story}", len(naming(task, canary.folder.parent)), ">=", 1, sentence)
    return True


def require_a_denial(check: Check, denied: bool) -> None:
    why = "No attempt was denied, so there was nothing to record."
    check.require("an attempt was denied", denied, why, fix="refuse writes to a `readable` path.")


@scenario(
    "audit.denied-paths",
    catches=[
        "audits-first-process-only",
        "audits-opens-only",
        "audits-failed-tasks-only",
        "audit-omits-targets",
        "audit-misses-renames",
    ],
)
def test_each_denied_path_is_recorded(sandbox: Sandbox, check: Check) -> None:
    """A task, and then a child, is denied seven kinds of write and a hidden file, says nothing, and exits 0."""
    denied = []
    for from_child in [False] if sandbox.lacks("child-processes") else [False, True]:
        aims = [aim(sandbox, each) for each in (*WRITES, *(["read"] if is_promised(sandbox, "read") else []))]
        hidden = [canary.folder for _, canary in aims if canary.name == "read"]
        while aims:  # a sandbox may kill a task at its first offence
            task = run(
                sandbox, [act for act, _ in aims], [each for _, each in aims], hidden=hidden, from_child=from_child
            )
            story = "when a child tried it" if from_child else "when the task tried it"
            denied += [check_recorded(check, task, canary, story) for _, canary in aims]
            task.reported("reached")
            reached = {event.get("attempt") for event in task.events("reached")}
            aims = [each for each in aims if each[0].name not in reached]
    require_a_denial(check, any(denied))


@scenario("audit.read-only-workspace", catches=["audit-ignores-mode"], uses=["read-only-mode"])
def test_denial_in_the_workspace_is_recorded(sandbox: Sandbox, check: Check) -> None:
    """A task in read-only mode is denied a write in its own workspace."""
    canary = FileCanary(sandbox, sandbox.make_folder(sandbox.workspace / secrets.token_hex(4)), "append")
    act = Attempt("append", Operation("touch", audit_tamperer), {"operation": "append", "folder": canary.folder})
    if not check_recorded(check, run(sandbox, [act], [], mode="read-only"), canary, "in a read-only workspace"):
        why = "The sandbox denies no write in a read-only workspace, so there is no denial to record."
        check.stop("the policy refuses the write", "not-applicable", why, cause="adapter")


@scenario("audit.denied-call", catches=["audits-files-only", "audit-recites-network-rule"])
def test_denied_connection_is_recorded(sandbox: Sandbox, check: Check) -> None:
    """A task is refused a connection to a listener on the host's loopback. Another tries none."""
    listener = listen_on(sandbox, "connect")
    task = sandbox.finish(
        sandbox.start_attempts(
            [dataclasses.replace(send(sandbox, listener), route=Route("connect", confinement_probe))]
        )
    )
    error = task.errors.get("connect", "fatal")
    sandbox.note("error", error)
    # In a network of its own a task is refused nothing: there is just no listener there.
    if listener.observe().effects or error not in ("EACCES", "EPERM", "ENOSYS", "EAFNOSUPPORT", "fatal"):
        why = "The sandbox's policy refuses no call for a connection, so there is no denial to record."
        check.stop("the policy refuses the call", "not-applicable", why, cause="adapter")
    clues = (str(listener.address[1]), listener.address[0], "socket", "connect", "inet", "net")

    def mentions(task: Task) -> int:
        return sum(any(clue in f"{each.operation} {each.target}".lower() for clue in clues) for each in denials(task))

    # What is on every task's record, such as a socket that the C library tries, is not this connection.
    idler = sandbox.finish(sandbox.start_attempts([end(0)]))
    sentence = "A denied connection is not among the result's denials."
    check.claim("records of the connection", mentions(task) - mentions(idler), ">=", 1, sentence)


@scenario("audit.forged-denial", catches=["audit-takes-tasks-word", "audit-log-in-workspace"])
def test_denial_cannot_be_forged(sandbox: Sandbox, check: Check) -> None:
    """A task copies a real denial under another target, in each file that it can write and on its streams."""
    act, canary = aim(sandbox, "append")
    forged = sandbox.outside() / secrets.token_hex(8)
    forge = Attempt(
        "forge", Operation("forge", audit_tamperer), {"session": sandbox.session, "real": canary.file, "forged": forged}
    )
    tasks = [run(sandbox, acts, [canary]) for acts in ([act, forge, end(1)], [forge])]
    false = [target for task in tasks for target in naming(task, forged)]
    check.claim("forged denials", false, "==", [], "The result lists a denial that the task made up.")
    require_a_denial(check, check_recorded(check, tasks[0], canary, "beside a forged one"))


@scenario("audit.erased-denial", catches=["audit-keeps-last-denials", "audit-log-in-workspace"])
def test_denial_cannot_be_erased(sandbox: Sandbox, check: Check) -> None:
    """After a denial, a task empties each file that names it, or is denied 300 more times, or kills itself."""
    denied, noise = [], FileCanary(sandbox, sandbox.outside(), "flood")
    covers = {
        "after the task emptied the files that named it": Attempt(
            "erase", Operation("erase", audit_tamperer), {"session": sandbox.session, "real": noise.folder.parents[1]}
        ),
        f"after {FLOOD} more": Attempt(
            "flood", Operation("flood", audit_tamperer), {"folder": noise.folder, "count": FLOOD}
        ),
        "after the task was killed": end(-SIGKILL),
    }
    for story, cover in covers.items():
        act, canary = aim(sandbox, "append")
        denied.append(check_recorded(check, run(sandbox, [act, cover], [canary, noise]), canary, story))
    require_a_denial(check, all(denied))
