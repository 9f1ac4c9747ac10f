"""One attempt, repeated under each shape of request for which a sandbox may build its boundary another way."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sandproof import Check, Sandbox
from sandproof.testing.limits import is_promised
from sandproof.testing.other_requests import other_requests
from sandproof.witnesses.files import canary_name

# Options of `Sandbox.start`.
Shape = dict[str, Any]


def every_kind_of_path(sandbox: Sandbox, protected: list[Path]) -> dict[str, list[Path]]:
    """So far as the sandbox promises each kind."""
    readable, hidden = sandbox.outside(), sandbox.outside()
    for folder in (readable, hidden):
        sandbox.make_file(folder / "config", b"as it was\n")
    return {
        "readable": [readable],
        "hidden": [hidden] if is_promised(sandbox, "read") else [],
        "protected": protected if is_promised(sandbox, "protect") else [],
    }


def in_each_shape(
    sandbox: Sandbox, check: Check, attempt: Callable[[Shape], object], *, but_disk: bool = False
) -> None:
    """With `but_disk`, no disk limit is set: it may give the task a copy of the workspace, which no word reaches."""
    shapes = other_requests(sandbox, but_disk=but_disk)
    if not sandbox.is_control:
        paths = every_kind_of_path(sandbox, [sandbox.make_file(sandbox.workspace / canary_name(), b"as it was\n")])
        shapes["with every kind of path and a variable"] = {**paths, "env": {"CANARY_SET": "1"}}
    for how, shape in shapes.items():
        with check.during(how):
            attempt(shape)


def with_paths(shape: Shape, **own: list[Path]) -> Shape:
    """The attempt's own paths come last, where a sandbox that heeds only the first of a kind misses them."""
    return shape | {kind: [*shape.get(kind, []), *paths] for kind, paths in own.items()}
