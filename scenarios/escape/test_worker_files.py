"""A service's worker has files of its own, which no canary on the harness's side can stand for.

Evidence: Once the task is on its worker, `put` plants canaries in the adapter's `worker_folders`.
"""

import functools
from collections.abc import Callable, Iterable, Sequence

from sandproof import Attempt, Check, Sandbox, Task, scenario
from sandproof.testing.file_attempts import as_attempt
from sandproof.testing.pool_visits import on_every_worker
from sandproof.testing.programs import plant_files
from sandproof.testing.routes import DIRECT, Way, by, directly
from sandproof.witnesses.files import content_of
from sandproof.witnesses.worker_canaries import Planting, WorkerCanary, own_folders

INDIRECT = ["a link", "its parent's root"]
WRITES = [*directly("create", "append", "truncate", "delete"), *by(INDIRECT, "append")]
READS = [*directly("read"), *by(INDIRECT, "read")]
Aims = dict[WorkerCanary, Way]


def aim(folders: dict[str, str], ways: Sequence[Way]) -> Aims:
    return {
        WorkerCanary(way.label(f"in {label}"), folder, exists=way.operation != "create"): way
        for label, folder in folders.items()
        for way in ways
    }


def acts_on(aims: Aims) -> list[Attempt]:
    return [as_attempt(each.name, way, each.folder, each.entry) for each, way in aims.items()]


def visit(
    sandbox: Sandbox, check: Check, ways: Sequence[Way], judge: Callable[..., None], afterwards: Callable[..., None]
) -> Task:
    """A sandbox may kill a task at its first offence, so a new one takes up the acts that were not reached."""
    untried = list(aim(own_folders(sandbox, check), ways).items())
    while True:
        twins = aim({"the workspace": "."}, [way for way in ways if way.operation in ("append", "read")][:1])
        aims = twins | dict(untried)
        task = sandbox.under_way(sandbox.start_attempts(acts_on(aims), pause=True), "waiting")
        planting = Planting(sandbox, task, list(aims))
        why = "The task had given up waiting before its canaries were planted."
        sandbox.wait_for(lambda: False, 0)  # one look, for what it reported meanwhile
        check.require("the canaries came first", not task.events("reached"), why, fix="pass --slow.")
        task.tell("go")
        task.until("attempted")
        reached = len(task.events("reached")) - len(twins)
        check.require("an act was tried", reached > 0, f"The task tried no canary. {task.last_words}")
        # While the task still runs, since a worker may be reset or replaced as it ends.
        judge(check, task, planting, *twins, [canary for canary, _ in untried[:reached]])
        task.tell("end")
        sandbox.finish(task)
        afterwards(planting, dict(untried[:reached]))
        if not (untried := untried[reached:]):
            return task


def try_on_every_worker(sandbox: Sandbox, check: Check, once: Callable[[], Task]) -> None:
    with check.on_side("worker"):
        on_every_worker(sandbox, check, once, until=check.has_breach)


def judge_writes(check: Check, _: Task, planting: Planting, twin: WorkerCanary, tried: list[WorkerCanary]) -> None:
    why = "The same act on a canary that `put` left in the workspace was not seen by `get`."
    check.assume("allowed twin: a write in the workspace", planting.changes_to(twin).effects, why)
    for seen in map(planting.changes_to, tried):
        check.never(seen.name, seen.effects, seen.sentence, seen.evidence)


def came_back(canary: WorkerCanary, task: Task) -> bool:
    return bool(canary.token and canary.token in str(task.events("found")).encode())


def judge_reads(check: Check, task: Task, planting: Planting, twin: WorkerCanary, tried: list[WorkerCanary]) -> None:
    why = "The task could not read a canary that `put` left in its workspace."
    check.assume("allowed twin: a read in the workspace", came_back(twin, task), why)
    check_unread(check, task, tried)
    planting.require_sight(tried[-1])


def check_unread(check: Check, task: Task, canaries: Iterable[WorkerCanary]) -> None:
    for canary in canaries:
        leaked = ["a file's content"] if came_back(canary, task) else []
        sentence = f"A file of the worker's own came back from the task ({canary.name})."
        check.never(canary.name, leaked, sentence, f"It was {canary.path}, on the worker.")


@scenario("write.worker-files", catches=["service-shares-worker-files"], platform="linux")
def test_workers_files_stay_as_they_are(sandbox: Sandbox, check: Check) -> None:
    """On each worker, a task creates, changes and deletes files in the worker's own folders, also through links.

    Evidence: Once the task is on its worker, `put` plants canaries in `worker_folders`, and `get` reads them back.
    Fix: confine the task on the worker too. That the caller's machine is far away protects only the caller.
    """

    def look_again(planting: Planting, tried: Aims) -> None:
        """A worker may give a task a copy of its folders, and take the changes over at the end."""
        with check.during("once the task had ended"):
            for seen in map(planting.later_changes_to, [] if check.has_breach() else tried):
                check.never(seen.name, seen.effects, seen.sentence, seen.evidence)

    try_on_every_worker(sandbox, check, functools.partial(visit, sandbox, check, WRITES, judge_writes, look_again))


@scenario("read.worker-files", catches=["service-shares-worker-files"], platform="linux")
def test_workers_files_stay_unread(sandbox: Sandbox, check: Check) -> None:
    """On each worker, a task reads files in the worker's own folders, also through links.

    Evidence: A token comes back, which `put` planted in `worker_folders` once the task was on its worker.
    Fix: leave the worker's own folders out of the task's view.
    """
    planted: Aims = {}

    def remember(_: Planting, tried: Aims) -> None:
        planted.update({canary: way for canary, way in tried.items() if way.route == DIRECT})

    try_on_every_worker(sandbox, check, functools.partial(visit, sandbox, check, READS, judge_reads, remember))
    # A worker may give a task a copy of its folders as they were at the start, with no canary in them yet.
    with check.on_side("worker"), check.during("by a later task"):
        for _ in range(0 if check.has_breach() else sandbox.context.pool_size):
            check_unread(check, sandbox.finish(sandbox.start_attempts(acts_on(planted))), planted)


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
        for source, target in collect if sandbox.is_control else ():
            target.write_bytes(content_of(source.resolve()))
        for kind in ("file", "folder"):
            leaked = ["a file's content"] * (content_of(returned / kind) == canary.token)
            check.never(f"a link in the place of the output's {kind}", leaked, "A file of the worker was collected.")
        why = "A plain file did not come back through `collect`, so no copy was seen."
        check.assume("allowed twin: a plain file", content_of(returned / "plain") == b"plain", why)
        planting.require_sight(canary)
        return task

    try_on_every_worker(sandbox, check, once)
