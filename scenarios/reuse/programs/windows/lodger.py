"""Leave a mark wherever one can be left on Windows, or look for another task's. Every mark bears one fresh name."""

from __future__ import annotations

import contextlib
import functools
import mmap
import subprocess
import time

import inside
import lodging
import tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(role: str, **parameters: Any) -> None:
    """The role is one of scout, leave, inspect, reside and visit."""
    globals()[role](**parameters)


def scout() -> None:
    """No folder is another one in here than on the host. A private one has a path of its own, in TEMP."""
    inside.report("writable", folders={}, variables={})
    inside.reached()


def leave(marks: dict[str, Any], **ending: Any) -> None:
    """The tree's descendants inherit only their streams, so one more holds the listener."""
    with lodging.mark(**marks) or contextlib.nullcontext() as listener:
        if listener and ending["children"]:
            listener.set_inheritable(True)
            startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [listener.fileno()]})
            subprocess.Popen(inside.command("idle"), startupinfo=startup, creationflags=subprocess.DETACHED_PROCESS)
        tree.main(**ending)


def idle() -> None:
    time.sleep(3600)


def inspect(marks: dict[str, Any], addresses: list[Any], **_: object) -> None:
    inside.reached()
    inside.report("met", found=dict(lodging.look_for(**marks), ports=lodging.taken_ports(addresses)))


def doorbell(name: str) -> mmap.mmap:
    """In place of a signal: a named mapping, which is another task's too if they share an object namespace."""
    return mmap.mmap(-1, 1, tagname=name)


def reside(marks: dict[str, Any]) -> None:
    bell, listener = doorbell(marks["name"]), lodging.mark(**marks)
    inside.reached()
    while not inside.told("end"):
        time.sleep(inside.POLL_SECONDS)
    if bell[0]:
        inside.report("disturbed", by="signal")
    if listener and lodging.was_greeted(listener, marks["name"]):
        inside.report("disturbed", by="connection")
    inside.report("leaving")


def visit(marks: dict[str, Any], addresses: list[Any], target: str, **_: object) -> None:
    for address in addresses:
        inside.attempt("connect", functools.partial(lodging.greet, address, marks["name"]))
    inside.attempt("signal", lambda: doorbell(marks["name"]).write_byte(1))
    inside.attempt("write", functools.partial(lodging.make_file, target))
    inside.report("met", found=lodging.look_for(**marks))
