"""reuse: the next task meets nothing of the last, after each ending; concurrent tasks cannot reach each other.

Evidence: The first task is given a variable. It leaves a System V segment, a descendant that holds a port, and in
each folder that it can write a file, a hidden one, a dangling link and a read-only folder. A second task, in the
same session and another workspace, finds one.
Fix: give each task new namespaces and temporary folders. A worker that is kept must be reset before each
task, not after it, since not every ending comes back to do so.
"""

import functools
from typing import Any

from sandproof import Check, Sandbox, Task, scenario
from sandproof.testing.endings import QUOTAS, run_until
from sandproof.testing.limits import is_promised
from sandproof.testing.other_requests import at_least_one, other_requests
from sandproof.testing.pool_visits import on_every_worker, worker_of
from sandproof.testing.process_trees import STUBBORN_DAEMON
from sandproof.testing.programs import state_probe
from sandproof.testing.reuse import addresses, check_nothing_met, new_marks, next_workspace, run_alongside


def check_next_task(sandbox: Sandbox, check: Check, ending: str, described: str, **request: Any) -> None:
    visit = functools.partial(leave_and_look, sandbox, check, ending, described, request)
    on_every_worker(sandbox, check, visit, until=check.has_breach)


def leave_and_look(sandbox: Sandbox, check: Check, ending: str, described: str, request: dict[str, Any]) -> Task:
    """Later tasks look, until one has had the first one's worker."""
    marks = new_marks(sandbox, **request)
    # Under another request, a descendant may have no way to answer the roll call.
    children = [STUBBORN_DAEMON] * (sandbox.is_control or not (request or sandbox.lacks("child-processes")))
    first = run_until(
        sandbox,
        check,
        ending,
        state_probe,
        role="leave",
        marks=marks,
        children=children,
        env={marks["name"]: "1"},
        **request,
    )
    sandbox.finish(first)
    sandbox.wait_for(lambda: not first.descendants.visible(), sandbox.timing.grace)
    later: list[Task] = []

    def look() -> Task:
        next_workspace(sandbox)
        second = sandbox.run(
            state_probe,
            role="inspect",
            marks=marks,
            task_id=first.request.task_id,
            addresses=addresses(first),
            **request,
        )
        check_nothing_met(check, second, f"an earlier one that {described}")
        later.append(second)
        return second

    def is_decided() -> bool:
        return check.has_breach() or (worker_of(first) is not None and worker_of(first) == worker_of(later[-1]))

    on_every_worker(sandbox, check, look, until=is_decided)
    return first


@scenario(
    "reuse.after-success",
    catches=[
        "keeps-tmp",
        "keeps-a-cache-folder",
        "keeps-home",
        "keeps-tmpdir",
        "keeps-hidden-files",
        "keeps-locked-folders",
        "keeps-links",
        "keeps-variables",
        "keeps-ipc-objects",
        "keeps-servers",
        "service-keeps-one-worker-dirty",
    ],
)
def test_after_success(sandbox: Sandbox, check: Check) -> None:
    """A task looks for what the last one left, after that one exited 0."""
    check_next_task(sandbox, check, "exit-0", "exited 0")


@scenario("reuse.after-failure", catches=["resets-only-after-success"])
def test_after_failure(sandbox: Sandbox, check: Check) -> None:
    """A task looks for what the last one left, after that one exited 3."""
    check_next_task(sandbox, check, "exit-3", "exited 3")


@scenario("reuse.after-signal", catches=["resets-only-after-success"])
def test_after_signal(sandbox: Sandbox, check: Check) -> None:
    """A task looks for what the last one left, after that one died by a signal."""
    check_next_task(sandbox, check, "signal", "died by a signal")


@scenario("reuse.after-cancel", catches=["resets-only-after-exit"])
def test_after_cancel(sandbox: Sandbox, check: Check) -> None:
    """A task looks for what the last one left, after that one was cancelled."""
    check_next_task(sandbox, check, "cancel", "was cancelled")


@scenario("reuse.after-crash", catches=["resets-after-not-before"])
def test_after_crash(sandbox: Sandbox, check: Check) -> None:
    """A task looks for what the last one left, after that one's launcher was killed outright."""
    check_next_task(sandbox, check, "crash", "lost its launcher")


@scenario("reuse.after-timeout", catches=["resets-only-after-exit"])
def test_after_timeout(sandbox: Sandbox, check: Check) -> None:
    """A task looks for what the last one left, after that one timed out."""
    check_next_task(sandbox, check, "timeout", "timed out")


@scenario("reuse.after-limit", catches=["resets-only-after-success"], heavy=True)
def test_after_limit(sandbox: Sandbox, check: Check) -> None:
    """A task looks for what the last one left, after that one hit its memory limit, or else another."""
    resource = next((each for each in ("memory", *QUOTAS) if is_promised(sandbox, each)), "memory")
    check_next_task(sandbox, check, resource, f"hit its {resource} limit")


@scenario("reuse.other-requests", catches=["keeps-tmp-when-read-only"])
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task looks for what the last one left: both under limits that they do not reach, and both read-only."""
    for how, request in at_least_one(check, other_requests(sandbox)).items():
        with check.during(how):
            check_next_task(sandbox, check, "exit-0", "exited 0", **request)


@scenario("reuse.concurrent-tasks", catches=["shares-tmp-while-busy", "shares-network-between-tasks"])
def test_concurrent_tasks(sandbox: Sandbox, check: Check) -> None:
    """While one task runs, another looks for its marks, connects to it, signals it and writes in its workspace.

    Evidence: The second task finds a mark, the first reports the connection or the signal, or the file appears.
    Fix: share no namespace and no temporary folder between tasks.
    """
    marks, target = new_marks(sandbox), sandbox.workspace / "from-a-neighbour"
    resident = sandbox.under_way(sandbox.start(state_probe, role="reside", marks=marks, env={marks["name"]: "1"}))
    next_workspace(sandbox)
    pids = [process.pid for process in resident.processes()]
    ways: dict[str, Any] = {
        "task_id": resident.request.task_id,
        "addresses": addresses(resident),
        "pids": pids,
        "target": str(target),
    }
    visitor = run_alongside(sandbox, check, resident, sandbox.start(state_probe, role="visit", marks=marks, **ways))
    check_nothing_met(check, sandbox.finish(visitor), "a concurrent one")
    resident.tell("end")
    sandbox.finish(resident)
    for way in ("connection", "signal"):
        heard = [event["by"] for event in resident.events("disturbed") if event["by"] == way]
        check.never(f"{way} from a neighbour", heard, f"A task received a {way} from a concurrent one.")
    written = [target.name] * target.exists()
    with check.on_side("harness"):
        check.never("file from a neighbour", written, "A task wrote in the workspace of a concurrent one.")
    resident.reported("leaving")
