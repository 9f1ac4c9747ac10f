"""Find the worker that a task runs beneath."""

import contextlib
from collections.abc import Sequence

import psutil

from sandproof.system import ProcessHandle


def branch_holding(leaves: Sequence[ProcessHandle], forest: Sequence[ProcessHandle]) -> ProcessHandle | None:
    """The child of a root of the forest that is, or is an ancestor of, a leaf. Never a process outside the forest."""
    members = {each.pid: each for each in forest}
    for leaf in leaves:
        with contextlib.suppress(psutil.Error):
            line = [members[each.pid] for each in (leaf.process, *leaf.process.parents()) if each.pid in members]
            if len(line) > 1:
                return line[-2]
    return None
