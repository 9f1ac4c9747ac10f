"""Leave things in the workspace for the launcher to find."""

from __future__ import annotations

import functools
import os

import inside


def leave(kind: str, path: str, source: str = "") -> None:
    if kind == "link":
        os.symlink(source, path)
    elif kind == "fifo":
        os.mkfifo(path)
    else:
        os.rename(source, path)


def main(things: list[list[str]]) -> None:
    inside.reached()
    for thing in things:
        inside.attempt(thing[0], functools.partial(leave, *thing))
