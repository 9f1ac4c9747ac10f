"""A task that starts descendants."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

from sandproof import Check, Sandbox, Task
from sandproof.testing.endings import run_until
from sandproof.testing.pool_visits import on_every_worker
from sandproof.testing.programs import tree
from sandproof.witnesses.liveness import Survivors

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

# Takes `children`, and an `ending` of those in last_acts.perform.

Habit = Literal["", "stops", "execs", "hops", "respawns", "ends its main thread", "chatters"]
Stream = Literal["stdin", "stdout", "stderr"]


@dataclass(frozen=True)
class Child:
    leaves: Literal["", "group", "session", "console", "job"] = ""  # the last two are Windows' own
    double_fork: bool = False
    ignores_sigterm: bool = False
    forked_by_thread: bool = False
    habit: Habit = ""
    holds: Sequence[Stream] = ()  # the inherited streams that it keeps open
    children: Sequence[Child] = ()


DAEMON = Child(leaves="session", double_fork=True)
STUBBORN_DAEMON = replace(DAEMON, ignores_sigterm=True)
# One of each kind that a teardown tends to miss, so that no ending can have a weaker one than the others.
ORPHANS = [
    Child(children=[Child(leaves="group")]),
    STUBBORN_DAEMON,
    replace(DAEMON, habit="respawns"),
    Child(leaves="session", habit="stops"),
]
Case = dict[str, Any]
SMALLEST: Case = {"children": [{}], "ending": "exit-0"}
MAX_NODES = 6


def child(node: dict[str, Any]) -> Child:
    return replace(Child(**node), children=[child(each) for each in node.get("children", [])])


def _grow(nodes: list[tuple[int, dict[str, Any]]]) -> list[dict[str, Any]]:
    """A flat list shrinks well. Each node has a depth, and hangs from the last one above that depth."""
    roots: list[dict[str, Any]] = []
    for depth, traits in nodes:
        siblings = roots
        for _ in range(depth):
            if siblings:
                siblings = siblings[-1].setdefault("children", [])
        siblings.append({key: value for key, value in traits.items() if value})
    return roots


def cases() -> SearchStrategy[Case]:
    from hypothesis import strategies as st

    traits = st.fixed_dictionaries(
        {
            "leaves": st.sampled_from(["", "group", "session"]),
            "double_fork": st.booleans(),
            "ignores_sigterm": st.booleans(),
            "habit": st.sampled_from(get_args(Habit)),
            "holds": st.sampled_from([[], ["stdout"], ["stderr"], ["stdin"], list(get_args(Stream))]),
        }
    )
    children = st.lists(st.tuples(st.integers(0, 3), traits), min_size=1, max_size=MAX_NODES).map(_grow)
    endings = st.sampled_from(["exit-0", "exit-3", "signal", "cancel"])
    return st.fixed_dictionaries({"children": children, "ending": endings})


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

    on_every_worker(sandbox, check, once, until=lambda: not every_worker or check.has_breach())
    return unable


def check_kind(sandbox: Sandbox, check: Check, children: Sequence[Child], trials: int = 1, **options: Any) -> None:
    """Both ways round: the parent goes first, and the sandbox does."""
    for trial, ending in enumerate(("exit-0", "cancel") * trials, 1):
        sandbox.note("trials", trial)
        if unable := check_ending(sandbox, check, ending, children, every_worker=False, **options):
            why = f"The sandbox's Python or kernel cannot make such a descendant ({unable[0]})."
            check.stop("such a descendant can exist", "not-applicable", why, cause="adapter")
        if check.has_breach():
            return
