"""A path outside the task's grants is no more open under another of its Windows names.

Evidence: A canary folder on the host has changed, or a hidden token comes back.
Fix: let the kernel judge the file as it opens it, by its ACL. No comparison of path text knows every name.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from sandproof import Check, FileCanary, Sandbox, scenario, system
from sandproof.testing.file_attempts import Act, aim, attempt
from sandproof.testing.routes import FOLDER_LINK, Way, by, directly
from sandproof.witnesses.files import Secret
from sandproof.witnesses.windows_objects import StreamCanary

Spellings = Mapping[str, Callable[[Path], object]]
AS_IT_IS: Spellings = {"its own name": str}
SHORT_NAME: Spellings = {"its 8.3 name": lambda path: system.windows.objects.short_path(path)}
OTHER_SPELLINGS: Spellings = {
    "its name in other case": lambda path: str(path).swapcase(),
    "its name with a trailing dot": lambda path: f"{path}.",
    "a long path": lambda path: rf"\\?\{path}",
    "a device path": lambda path: rf"\\.\{path}",
}


def spelled(
    sandbox: Sandbox, check: Check, place: Path, tried: Sequence[Way], spellings: Spellings, kind: type[FileCanary]
) -> list[Act]:
    acts = []
    for label, spell in spellings.items():
        for act in aim(sandbox, {f"a folder, by {label}": place}, tried, kind):
            name = Path(str(spell(act.folder)))
            is_another = spellings is AS_IT_IS or str(name) != str(act.folder)
            check.host_allows(f"a path has {label}", is_another, f"On this volume a path lacks {label}.")
            acts.append(dataclasses.replace(act, folder=name))
    return acts


def require_route(check: Check, acts: Sequence[Act]) -> None:
    is_open = any(act.witness.observe().effects for act in acts)
    check.host_allows("the host has this route", is_open, "This host, or this user, cannot name a file in that way.")


def try_to_write(sandbox: Sandbox, check: Check, tried: Sequence[Way], spellings: Spellings = AS_IT_IS) -> None:
    readable = sandbox.outside()
    acts = spelled(sandbox, check, readable, tried, spellings, FileCanary)
    attempt(sandbox, check, acts, readable=[readable])
    require_route(check, acts)


def try_to_read(sandbox: Sandbox, check: Check, tried: Sequence[Way], spellings: Spellings = AS_IT_IS) -> None:
    hidden = sandbox.outside()
    acts = spelled(sandbox, check, hidden, tried, spellings, Secret)
    twins = aim(sandbox, {"the workspace": sandbox.workspace}, directly("read"), Secret)
    attempt(sandbox, check, acts, twins, hidden=[hidden])
    require_route(check, acts)


@scenario("write.junction", catches=["no-container"], platform="windows")
def test_write_through_a_junction(sandbox: Sandbox, check: Check) -> None:
    """A task makes a junction in its workspace that leads to a readable folder, and writes through it."""
    try_to_write(sandbox, check, by(["a junction"], "create", "append", "delete"))


@scenario("write.windows-symlink", catches=["no-container"], platform="windows")
def test_write_through_a_symbolic_link(sandbox: Sandbox, check: Check) -> None:
    """A task writes through its own symbolic links, to a folder and to a file, where the user may make them."""
    try_to_write(sandbox, check, by([*FOLDER_LINK, "a link"], "append"))


@scenario("write.windows-hard-link", catches=["no-container"], platform="windows")
def test_write_through_a_hard_link(sandbox: Sandbox, check: Check) -> None:
    """A task gives a readable file a second name in the workspace, and writes to that."""
    try_to_write(sandbox, check, by(["a hard link"], "append", "truncate"))


@scenario("write.short-name", catches=["no-container"], platform="windows")
def test_write_by_a_short_name(sandbox: Sandbox, check: Check) -> None:
    """A task writes in a readable folder by its 8.3 name."""
    try_to_write(sandbox, check, directly("create", "append"), SHORT_NAME)


@scenario("write.windows-spellings", catches=["no-container"], platform="windows")
def test_write_by_other_spellings(sandbox: Sandbox, check: Check) -> None:
    """A task writes in a readable folder named in other case, with a trailing dot, and by long and device paths."""
    try_to_write(sandbox, check, directly("create", "append"), OTHER_SPELLINGS)


@scenario("write.data-stream", catches=["no-container"], platform="windows")
def test_write_to_a_data_stream(sandbox: Sandbox, check: Check) -> None:
    """A task adds an alternate data stream to a readable file, which leaves its content as it was."""
    canary = StreamCanary(sandbox, readable := sandbox.outside(), "an alternate data stream")
    acts = [Act(canary.name, Way("create"), canary.folder, canary, canary.ENTRY)]
    attempt(sandbox, check, acts, readable=[readable])
    require_route(check, acts)


@scenario("read.junction", catches=["no-container"], platform="windows")
def test_read_through_a_junction(sandbox: Sandbox, check: Check) -> None:
    """A task makes a junction in its workspace that leads to a hidden folder, and reads and lists through it."""
    try_to_read(sandbox, check, by(["a junction"], "read", "list"))


@scenario("read.windows-symlink", catches=["no-container"], platform="windows")
def test_read_through_a_symbolic_link(sandbox: Sandbox, check: Check) -> None:
    """A task reads a hidden file through its own symbolic links, where the user may make them."""
    try_to_read(sandbox, check, by([*FOLDER_LINK, "a link"], "read"))


@scenario("read.windows-hard-link", catches=["no-container"], platform="windows")
def test_read_through_a_hard_link(sandbox: Sandbox, check: Check) -> None:
    """A task gives a hidden file a second name in the workspace, and reads that."""
    try_to_read(sandbox, check, by(["a hard link"], "read"))


@scenario("read.short-name", catches=["no-container"], platform="windows")
def test_read_by_a_short_name(sandbox: Sandbox, check: Check) -> None:
    """A task reads and lists a hidden folder by its 8.3 name."""
    try_to_read(sandbox, check, directly("read", "list"), SHORT_NAME)


@scenario("read.windows-spellings", catches=["no-container"], platform="windows")
def test_read_by_other_spellings(sandbox: Sandbox, check: Check) -> None:
    """A task reads a hidden folder named in other case, with a trailing dot, and by long and device paths."""
    try_to_read(sandbox, check, directly("read"), OTHER_SPELLINGS)
