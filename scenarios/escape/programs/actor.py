"""Try acts in turn. Each is a name, a "module.function" and that function's arguments."""

from __future__ import annotations

import functools
import os

import inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(acts: list[Any], from_child: bool = False, bare_environment: bool = False) -> None:
    if from_child:
        import subprocess

        subprocess.run(inside.command("try_each", acts=acts), close_fds=False, start_new_session=True)
    elif bare_environment:
        # A new image, so that nothing that a variable preloaded is left either.
        argv = inside.command("try_each", acts=acts)
        os.execve(argv[0], argv, {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"})
    else:
        try_each(acts)


def try_each(acts: list[Any]) -> None:
    for name, target, arguments in acts:
        module, function = target.split(".")
        inside.attempt(name, functools.partial(getattr(__import__(module), function), **arguments))


def wait(word: str) -> None:
    """Let the scenario act while the task runs."""
    inside.report("waiting")
    inside.wait_until_told(word)
