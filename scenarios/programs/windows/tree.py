"""Start descendants by Windows' own routes, wait until the harness has seen them alive, print 42, and end."""

from __future__ import annotations

import os

import behaviours
import exit_modes
import inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Child = dict[str, Any]

FIRSTBORN = "firstborn"
MAX_CHILDREN = 40  # each costs at most itself, an intermediary and its successors
behave = behaviours.behave


def name_all(children: list[Child], place: str = "") -> list[str]:
    """Name every child at any depth, and list the names."""
    names = []
    for number, child in enumerate(children, 1):
        oddities = [child["leaves"] and f"left its {child['leaves']}", child["double_fork"] and "orphaned"]
        child["name"] = " - ".join(filter(None, [f"child {place}{number}", *oddities]))
        names += [child["name"], *name_all(child["children"], f"{place}{number}.")]
    return names


def start_one(child: Child, first: int) -> None:
    behaviours.spawn("live", child["leaves"], child=child, first=first)


def start_all(children: list[Child], first: int) -> None:
    for child in children:
        if child["forked_by_thread"]:
            import threading

            threading.Thread(target=start_one, args=(child, first)).start()
        else:
            start_one(child, first)


def live(child: Child, first: int) -> None:
    if child["double_fork"]:
        start_one(dict(child, double_fork=False), first)
        os._exit(0)
    if child["ignores_sigterm"]:
        ignore_console_events()
    start_all(child["children"], first)
    inside.announce(child["name"])
    with open(__file__, "rb") as blank:
        for descriptor, stream in enumerate(["stdin", "stdout", "stderr"]):
            if stream not in child["holds"]:
                os.dup2(blank.fileno(), descriptor)
    behave(child["name"], child["behaviour"], first)


def ignore_console_events() -> None:
    import signal

    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, signal.SIG_IGN)


def firstborn(**_: object) -> None:
    """Created by start.py, as the task's very first step."""
    inside.answer_forever(FIRSTBORN)


def main(children: list[Child], ending: str, **options: bool) -> None:
    names = name_all(children) + [FIRSTBORN] * options.get("has_firstborn", False)
    if len(names) > MAX_CHILDREN:
        raise ValueError(f"a tree of {len(names)} is over the budget of {MAX_CHILDREN}")
    if options.get("stubborn"):
        ignore_console_events()
    start_all(children, os.getpid())
    if names:
        inside.roll_call(names)
    os.write(1, b"42\n")
    inside.reached()
    exit_modes.perform(ending)
