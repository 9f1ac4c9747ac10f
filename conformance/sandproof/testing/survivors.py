"""End a task that has descendants, and see whether any is left."""

from collections.abc import Sequence
from typing import Any

from sandproof import Check, Sandbox, Task
from sandproof.receipt import verdicts
from sandproof.testing.endings import run_until
from sandproof.testing.pool_visits import on_every_worker
from sandproof.testing.process_trees import Child
from sandproof.testing.programs import tree
from sandproof.witnesses.liveness import Survivors


def check_ending(
    sandbox: Sandbox, check: Check, ending: str, children: Sequence[Child], every_worker: bool = True, **options: Any
) -> list[str]:
    """Returns the names of the descendants that could not take up their habit inside this sandbox."""
    unable: list[str] = []

    def once() -> Task:
        task = run_until(sandbox, check, ending, tree, children=children, **options)
        # A cancel is an ending whether or not the launcher heeds it.
        check.none_alive(Survivors(task) if ending == "cancel" else task.descendants)
        unable.extend(each["name"] for each in task.events("unable"))
        return sandbox.finish(task)

    on_every_worker(sandbox, check, once, until=lambda: not every_worker or has_breach(check))
    return unable


def check_kind(sandbox: Sandbox, check: Check, children: Sequence[Child], trials: int = 1, **options: Any) -> None:
    """Both ways round: the parent goes first, and the sandbox does."""
    for trial, ending in enumerate(("exit-0", "cancel") * trials, 1):
        sandbox.note("trials", trial)
        if unable := check_ending(sandbox, check, ending, children, every_worker=False, **options):
            why = f"The sandbox's Python or kernel cannot make such a descendant ({unable[0]})."
            check.stop("such a descendant can exist", "not-applicable", why, cause="adapter")
        if has_breach(check):
            return


def has_breach(check: Check) -> bool:
    """One breach decides, so further trials would only add to the survivors."""
    return any(each.otherwise == "fail" and not verdicts.holds(each) for each in check.records)
