"""Visit every worker of a pool, since one alone may have the flaw."""

import contextlib
from collections.abc import Callable, Iterator

from sandproof import Check, Sandbox, Task
from sandproof.harness.preflight.worker_location import start_waiting

# A pool that picks at random misses a worker this many times over about once in 3000 rounds.
_TRIES_FOR_EACH = 8


def worker_of(task: Task) -> str | None:
    return None if task.claimed is None or task.claimed.worker is None else str(task.claimed.worker)


def on_every_worker(sandbox: Sandbox, check: Check, visit: Callable[[], Task], until: Callable[[], bool]) -> None:
    """Repeat a visit until results have named `pool_size` workers. One that names none counts as a new worker."""
    size = 1 if sandbox.is_control else sandbox.context.pool_size
    visited: set[object] = set()
    repeats = 0
    for _ in range(_TRIES_FOR_EACH * size):
        with _occupied(sandbox, repeats % size):
            task = visit()
        worker = worker_of(task) or task
        repeats = repeats + 1 if worker in visited else 0
        visited.add(worker)
        if len(visited) == size or until():
            return
    why = f"Tasks reached only {len(visited)} of the pool's {size} workers, and the others may have a flaw."
    check.assume(
        "every worker was visited", False, why, fix="set `pool_size` to the number of workers that take tasks."
    )


@contextlib.contextmanager
def _occupied(sandbox: Sandbox, workers: int) -> Iterator[None]:
    """Keep a pool's favourite workers busy. That takes tasks which can be told to end."""
    count = workers * sandbox.context.preflight.can_talk
    holders = [sandbox.under_way(start_waiting(sandbox)) for _ in range(count)]
    yield
    for holder in holders:
        holder.tell("end")
        holder.wait()
