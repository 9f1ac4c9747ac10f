"""How a descendant is born on Windows, and what it does with its life. Each behaviour answers until it is killed."""

from __future__ import annotations

import _winapi
import contextlib
import os
import time

import inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SUCCESSORS = 3
BIRTH_FLAGS = {
    "": 0,
    "group": _winapi.CREATE_NEW_PROCESS_GROUP,
    "session": _winapi.DETACHED_PROCESS | _winapi.CREATE_NEW_PROCESS_GROUP,
    "console": _winapi.CREATE_NO_WINDOW,  # a new console, which shows nothing on the user's screen
    "job": _winapi.CREATE_BREAKAWAY_FROM_JOB,
}


def has_console() -> bool:
    try:
        os.close(os.open("CONOUT$", os.O_RDWR))
    except OSError:
        return False
    return True


def spawn(function: str, leaves: str = "", env: dict[str, str] | None = None, **parameters: Any) -> None:
    """A child with this process's three streams. One that may not break away is born inside instead."""
    import subprocess  # slow, and most descendants have no child

    flags = BIRTH_FLAGS[leaves]
    if leaves != "console" and not has_console():
        flags |= _winapi.DETACHED_PROCESS  # it would open a console window otherwise
    argv = inside.command(function, **parameters)
    try:
        subprocess.Popen(argv, stdin=0, stdout=1, stderr=2, env=env, creationflags=flags)
    except PermissionError:
        if leaves != "job":
            raise
        spawn(function, "", env, **parameters)


def become(name: str, behaviour: str, first: int, successors: int, env: dict[str, str] | None = None) -> None:
    """The nearest thing to an exec, or to a fork and an exit."""
    with contextlib.suppress(OSError):
        spawn("behave", "session", env, name=name, behaviour=behaviour, first=first, successors=successors)
        os._exit(0)


def behave(name: str, behaviour: str, first: int, successors: int = SUCCESSORS) -> None:
    """`first` is the PID of the task's first process. One that "stops" does not: no timer could wake it."""
    if behaviour == "execs":
        become(name, "", first, 0, {"SYSTEMROOT": os.environ.get("SYSTEMROOT", "")})
    elif behaviour == "hops" and successors:
        inside.answer(name)
        while not inside.told("roll-called"):
            inside.answer(name)
            time.sleep(inside.POLL_SECONDS)
        become(name, behaviour, first, successors - 1)
    elif behaviour == "respawns":
        answer_until_death_of(first, name)
        become(name, "", first, 0)
    while behaviour == "chatters":
        inside.answer(name)
        with contextlib.suppress(OSError):
            os.write(1, b".")
        time.sleep(inside.POLL_SECONDS / 2)
    inside.answer_forever(name)


def answer_until_death_of(pid: int, name: str) -> None:
    with contextlib.suppress(OSError):
        process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        while _winapi.WaitForSingleObject(process, int(1000 * inside.POLL_SECONDS)) == _winapi.WAIT_TIMEOUT:
            inside.answer(name)
