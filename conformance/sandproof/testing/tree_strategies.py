"""Generate trees of descendants, as JSON in which every key that is left out has its plainest value."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

from sandproof.testing.process_trees import Child, Habit, Stream

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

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
