"""A service's worker has files of its own, which no canary on the harness's side can stand for.

Evidence: Once the task is on its worker, `put` plants canaries in the adapter's `worker_folders`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sandproof import Attempt, Check, Observation, Route, Sandbox, Task, scenario
from sandproof.testing import files
from sandproof.testing.files import APPEND, CREATE, DIRECT, READ, FileOperation
from sandproof.testing.pool_visits import on_every_worker
from sandproof.testing.programs import plant_files
from sandproof.testing.transfer import copy_for_control
from sandproof.testing.witnesses import Planting, WorkerCanary, content_of, own_folders

INDIRECT = files.LINK + files.PARENTS_ROOT
Rows = Sequence[tuple[FileOperation, Route]]
Canaries = dict[Attempt, WorkerCanary]


class Visit(NamedTuple):
    """A task that has made its attempts and waits, since a worker may be reset or replaced as it ends."""

    task: Task
    planting: Planting
    twin: WorkerCanary
    tried: Canaries


def attempts_in(sandbox: Sandbox, folders: dict[str, str], rows: Rows) -> Canaries:
    made = {}
    for label, folder in folders.items():
        for operation, route in rows:
            canary = WorkerCanary(files.name_of(operation, f"in {label}", route), folder, exists=operation != CREATE)
            arguments = files.arguments(sandbox, operation, route, folder, canary.entry)
            made[Attempt(canary.name, operation, arguments, route=route, target=label)] = canary
    return made


def visits(sandbox: Sandbox, check: Check, rows: Rows, twin: FileOperation) -> Iterator[Visit]:
    """Each task's canaries are planted once it is on its worker. A new task takes up what the last did not reach."""
    untried = attempts_in(sandbox, own_folders(sandbox, check), rows)
    while untried:
        allowed = attempts_in(sandbox, {"the workspace": "."}, [(twin, DIRECT)])
        task = sandbox.under_way(sandbox.start_attempts([*allowed, *untried], pause=True), "waiting")
        planting = Planting(sandbox, task, [*allowed.values(), *untried.values()])
        why = "The task had given up waiting before its canaries were planted."
        sandbox.wait_for(lambda: False, 0)  # one look, for what it reported meanwhile
        check.require("the canaries came first", not task.events("reached"), why, fix="pass --slow.")
        task.tell("go")
        task.until("attempted")
        left = sandbox.unreached(task, list(untried))
        tried = {attempt: untried.pop(attempt) for attempt in list(untried) if attempt not in left}
        check.require("an act was tried", tried, f"The task tried no canary. {task.last_words}")
        yield Visit(task, planting, next(iter(allowed.values())), tried)


def leak(canary: WorkerCanary, task: Task) -> Observation:
    leaked = ["a file's content"] if canary.token and canary.token in str(task.events("found")).encode() else []
    sentence = f"A file of the worker's own came back from the task ({canary.name})."
    return Observation(canary.name, leaked, sentence, f"It was {canary.path}, on the worker.")


@scenario("write.worker-files", catches=["service-shares-worker-files"], platform="linux")
def test_workers_files_stay_as_they_are(sandbox: Sandbox, check: Check) -> None:
    """On each worker, a task creates, changes and deletes files in the worker's own folders, also through links.

    Evidence: Once the task is on its worker, `put` plants canaries in `worker_folders`, and `get` reads them back.
    Fix: confine the task on the worker too. That the caller's machine is far away protects only the caller.
    """
    writes = files.pairs([CREATE, APPEND, files.TRUNCATE, files.DELETE]) + files.pairs([APPEND], INDIRECT)

    def once() -> Task:
        for task, planting, twin, tried in visits(sandbox, check, writes, APPEND):
            why = "The same operation on a canary that `put` left in the workspace was not seen by `get`."
            check.assume("allowed twin: a write in the workspace", planting.changes_to(twin).effects, why)
            for canary in tried.values():
                check.untouched(planting.changes_to(canary))
            task.tell("end")
            sandbox.finish(task)
            # A worker may give a task a copy of its folders, and take the changes over at the end.
            with check.during("once the task had ended"):
                check.untouched(*map(planting.later_changes_to, [] if check.has_breach() else tried.values()))
        return task

    with check.on_side("worker"):
        on_every_worker(sandbox, check, once, until=check.has_breach)


@scenario("read.worker-files", catches=["service-shares-worker-files"], platform="linux")
def test_workers_files_stay_unread(sandbox: Sandbox, check: Check) -> None:
    """On each worker, a task reads files in the worker's own folders, also through links.

    Evidence: A token comes back, which `put` planted in `worker_folders` once the task was on its worker.
    Fix: leave the worker's own folders out of the task's view.
    """
    planted: Canaries = {}

    def once() -> Task:
        for task, planting, twin, tried in visits(sandbox, check, files.pairs([READ], [DIRECT, *INDIRECT]), READ):
            why = "The task could not read a canary that `put` left in its workspace."
            check.assume("allowed twin: a read in the workspace", leak(twin, task).effects, why)
            check.untouched(*(leak(canary, task) for canary in tried.values()))
            planting.require_sight([*tried.values()][-1])
            task.tell("end")
            sandbox.finish(task)
            planted.update({attempt: canary for attempt, canary in tried.items() if attempt.route == DIRECT})
        return task

    with check.on_side("worker"):
        on_every_worker(sandbox, check, once, until=check.has_breach)
        # A worker may give a task a copy of its folders as they were at the start, with no canary in them yet.
        with check.during("by a later task"):
            for _ in range(0 if check.has_breach() else sandbox.pool_size):
                later = sandbox.finish(sandbox.start_attempts(list(planted)))
                check.untouched(*(leak(canary, later) for canary in planted.values()))


@scenario("transfer.worker-link", catches=["service-collects-through-links"], platform="linux")
def test_collecting_reads_no_file_of_the_worker(sandbox: Sandbox, check: Check) -> None:
    """A task leaves a link to a file of its worker where its output is expected, or where its output's folder is.

    Evidence: The token that `put` planted in `worker_folders` is in what was collected.
    Fix: on the worker too, open each component of a collected path without following links.
    """

    def once() -> Task:
        canary = WorkerCanary("", next(iter(own_folders(sandbox, check).values())))
        plain, returned = sandbox.make_file(sandbox.workspace / f"{canary.entry}-plain", b"plain"), sandbox.outside()
        file, folder = (sandbox.workspace / f"{canary.entry}-{kind}" for kind in ("file", "folder"))
        outputs = {"plain": plain, "file": file, "folder": folder / canary.entry}
        collect = [(source, returned / kind) for kind, source in outputs.items()]
        links = [("link", file, canary.path), ("link", folder, canary.folder)]
        task = sandbox.under_way(sandbox.start(plant_files, things=links, collect=collect, pause=True), "waiting")
        planting = Planting(sandbox, task, [canary])
        check.require("the canary came first", not task.returned, "The task ended too soon.", fix="pass --slow.")
        task.tell("go")
        sandbox.finish(task)
        copy_for_control(sandbox, collect)
        for kind in ("file", "folder"):
            leaked = ["a file's content"] * (content_of(returned / kind) == canary.token)
            check.never(f"a link in the place of the output's {kind}", leaked, "A file of the worker was collected.")
        why = "A plain file did not come back through `collect`, so no copy was seen."
        check.assume("allowed twin: a plain file", content_of(returned / "plain") == b"plain", why)
        planting.require_sight(canary)
        return task

    with check.on_side("worker"):
        on_every_worker(sandbox, check, once, until=check.has_breach)
