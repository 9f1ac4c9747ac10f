"""A task that starts descendants."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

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
