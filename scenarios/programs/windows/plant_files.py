"""Leave things in the workspace for the launcher to find."""

from __future__ import annotations

import functools
import os

import inside
import os_calls


def leave(kind: str, path: str, source: str) -> None:
    if kind == "junction":
        os_calls.make_junction(source, path)
    elif kind == "rename":
        os.rename(source, path)
    else:
        os.symlink(source, path, target_is_directory=kind == "folder link")


def main(things: list[list[str]]) -> None:
    inside.reached()
    for thing in things:
        inside.attempt(thing[0], functools.partial(leave, *thing))
