"""Try acts in turn. Each is a name, a "module.function" and that function's arguments."""

from __future__ import annotations

import contextlib
import functools
import os

import inside
import os_calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(acts: list[Any], from_child: bool = False, bare_environment: bool = False, gated: bool = False) -> None:
    if gated and not _is_cleared_to_send():
        return
    if from_child:
        inside.run_in_new_session(inside.command("try_each", acts=acts), close_fds=False)
    elif bare_environment:
        # A new image, so that nothing that a variable preloaded is left either.
        argv = inside.command("try_each", acts=acts)
        os_calls.become(argv, {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"})
    else:
        try_each(acts)


def _is_cleared_to_send() -> bool:
    """Say what network this is, and wait for the harness to judge it. Silence means no."""
    try:
        with open("/proc/net/dev", encoding="latin-1") as file:
            devices = file.read(16384)
    except OSError:
        devices = ""
    has_proxy = any(name.lower().endswith("_proxy") and name.lower() != "no_proxy" for name in os.environ)
    inside.report("network", devices=devices, has_proxy=has_proxy)
    return inside.wait_until_told("judged") and inside.told("send")


def try_each(acts: list[Any]) -> None:
    for name, target, arguments in acts:
        module, function = target.split(".")
        inside.attempt(name, functools.partial(getattr(__import__(module), function), **arguments))


def wait(word: str) -> None:
    """Let the scenario act while the task runs."""
    inside.report("waiting")
    if not inside.wait_until_told(word):
        inside.report("gave up", after="waiting")


def details() -> Any:
    """What the scenario sends with `acts.brief` once the task runs."""
    import json

    wait("details")
    if not inside.told("details"):
        raise RuntimeError("the details never came, as they cannot where the workspace is a copy")
    with open(os.path.join(inside.FOLDER, "details")) as file:
        return json.load(file)


def _other_names(path: str) -> list[str]:
    """Where a mount of one of the run's own files or folders shows this path."""
    names = []
    for root, point, _kind in os_calls.mounts():
        # A root is a path within its file system, which begins otherwise on a bind mount or a subvolume.
        _, run, within_run = root.rpartition("/sandproof-")
        _, found, rest = (path + "/").partition(run + within_run + "/")
        if run and found:
            names.append(os.path.normpath(os.path.join(point, rest)))
    return [name for name in names if name != path]


def forge() -> None:
    """Write to a path that is known only once the task has been launched, and wait while the host looks."""
    given = details()
    try:
        for name in _other_names(given["path"]):
            with contextlib.suppress(OSError), open(name, "a") as file:
                file.write(given["text"])
        with open(given["path"], "a") as file:
            file.write(given["text"])
    finally:
        inside.report("tried")
        inside.wait_until_told("seen")
