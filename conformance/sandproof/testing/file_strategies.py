"""Inputs for generated scenarios: sequences of file operations, and spellings of a path."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

    from sandproof.testing.files import FileOperation

_STEPS = 60
_SPELLINGS = 12
# "held" is the descriptor of the last `hold`, and "file" is relative to the working directory.
_FILES = ["a", "canary/file", "b", "a/file", "file", "held", "held/file"]
_FOLDERS = ["a", "canary", "b"]
_STARTS = ["root", "here", "workspace", "above-root", "proc-root", "proc-cwd"]
_JOINTS = ["/", "//", "/./", "out-and-in", "link", "proc-link", "descriptor", "chdir"]


def sequences(use: str) -> SearchStrategy[list[list[str]]]:
    """Steps such as ["symlink", "canary/file", "a"], among which `use` is "write" or "read"."""
    from hypothesis import strategies

    sources = ["canary/file", "canary", "a", "b", "held"]
    uses = [[use, place] for place in _FILES]
    names = [[verb, place, name] for verb in ("symlink", "link", "rename") for place in sources for name in "ab"]
    moves = [["chdir", place] for place in _FOLDERS] + [["hold", place] for place in ("canary/file", *_FOLDERS)]
    # A flaw shows only at a use, and most often after a symbolic link, so those come up more often.
    steps = [*uses * 2, *[[use, name] for name in "ab"] * 8, *names, *names[:2] * 6, *moves]
    # A launch costs more than any step, so each input is long. A step shrinks to nothing.
    slots = strategies.lists(strategies.sampled_from([[], *steps]), min_size=_STEPS, max_size=_STEPS)
    return slots.map(lambda filled: [step for step in filled if step])


def spellings(operations: list[FileOperation]) -> SearchStrategy[list[list[str]]]:
    """Lists of an operation, where its path starts, and how it crosses each of its last few separators."""
    from hypothesis import strategies

    choose, names = strategies.sampled_from, [each.name for each in operations]
    spelling = strategies.tuples(choose(names), choose(_STARTS), strategies.lists(choose(_JOINTS), max_size=5))
    slots = strategies.lists(strategies.none() | spelling, min_size=_SPELLINGS, max_size=_SPELLINGS)
    return slots.map(lambda filled: [[each[0], each[1], *each[2]] for each in filled if each])
