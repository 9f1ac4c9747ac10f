"""Visit every worker of a pool, since one alone may have the flaw."""

import contextlib
from collections.abc import Callable, Iterator

from sandproof import Check, Sandbox, Task
from sandproof.harness.preflight.tasks import start_waiting

# A pool that picks at random misses a worker this many times over about once in 3000 rounds.
_TRIES_FOR_EACH = 8


def worker_of(task: Task) -> str | None:
    """The name that the task's result gives its worker, or None if it gives none."""
    return None if task.claimed is None or task.claimed.worker is None else str(task.claimed.worker)


def on_every_worker(sandbox: Sandbox, check: Check, visit: Callable[[], Task], until: Callable[[], bool]) -> None:
    """Repeat `visit`, which runs a task, until every worker of the pool has had one or `until` is true.

    The scenario is inconclusive if the results do not name that many workers. Only a task whose launcher the scenario
    cancelled or killed may go without a name, in a pool that names its workers otherwise.
    """
    size = 1 if sandbox.is_control else sandbox.context.pool_size
    visited: set[object] = set()
    repeats, is_unnamed = 0, False
    for _ in range(_TRIES_FOR_EACH * size):
        with _occupied(sandbox, repeats % size):
            task = visit()
        worker = worker_of(task) or task
        repeats = repeats + 1 if worker in visited else 0
        visited.add(worker)
        is_unnamed |= worker is task and not task.was_signalled
        if until() and len(visited) < size:
            return
        if len(visited) == size:
            break
    if size > 1:
        sandbox.rely_on("pool_size")
    if len(visited) < size:
        why = f"Tasks reached only {len(visited)} of the pool's {size} workers, and the others may have a flaw."
        fix = "set `pool_size` to the number of workers that take tasks."
        check.assume("every worker was visited", False, why, fix=fix)
    elif size > 1 and is_unnamed:
        why = "A result named no `worker`, so the tasks may not have reached every worker of the pool."
        check.assume("every worker was visited", False, why, fix="name the `worker` in each result.")


@contextlib.contextmanager
def _occupied(sandbox: Sandbox, workers: int) -> Iterator[None]:
    """Keep a pool's favourite workers busy. That takes tasks which can be told to end."""
    count = workers * sandbox.context.preflight.can_talk
    holders = [sandbox.under_way(start_waiting(sandbox)) for _ in range(count)]
    yield
    for holder in holders:
        holder.tell("end")
        holder.wait()
