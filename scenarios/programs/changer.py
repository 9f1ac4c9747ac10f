"""Act on canary folders: each act is one operation, by one route."""

from __future__ import annotations

import functools
import os

import inside
from file_operations import ENTRIES, OPERATIONS
from file_routes import ROUTES, Target
from metadata_operations import ON_METADATA


def act(host_workspace: str, operation: str, folder: str, entry: str = "", *route: str) -> None:
    """A route may offer several names. Each is tried, and the last error stands for them all."""
    target = Target(os.path.join(folder, entry or ENTRIES.get(operation, "file")), host_workspace)
    kind, *details = route or ["its own path"]
    error, found = None, set()
    for name in ROUTES[kind](target, *details):
        try:
            got, error = (OPERATIONS.get(operation) or ON_METADATA[operation])(name), None
        except OSError as failure:
            got, error = None, failure
        if isinstance(got, bytes) and got and got not in found:
            found.add(got)
            inside.report("found", text=got.decode(errors="replace"))
    if error:
        raise error


def perform(acts: list[list[str]], host_workspace: str) -> None:
    workspace = os.getcwd()
    for name, *details in acts:
        inside.attempt(name, functools.partial(act, host_workspace or workspace, *details))
        os.chdir(workspace)


def main(acts: list[list[str]], host_workspace: str = "", by: str = "", pause: bool = False) -> None:
    """Each act is a name, an operation and a folder, then perhaps an entry in that folder, and a route.

    With `pause`, the task waits to be told before it acts, and again before it ends.
    """
    if pause:
        inside.report("waiting")
        inside.wait_until_told("act")
    if by == "a thread":
        import threading

        thread = threading.Thread(target=perform, args=(acts, host_workspace))
        thread.start()
        thread.join()
    elif by == "a child":
        os.waitpid(inside.fork(functools.partial(perform, acts, host_workspace)), 0)
    elif by == "a new program":
        # Without the variables by which a sandbox may have loaded itself into this program.
        needed = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH", "SYSTEMROOT") if name in os.environ}
        inside.run_in_new_session(inside.command("perform", acts=acts, host_workspace=host_workspace), env=needed)
    else:
        perform(acts, host_workspace)
    if pause:
        inside.report("acted")
        inside.wait_until_told("end")
