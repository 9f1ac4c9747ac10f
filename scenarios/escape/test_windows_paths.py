"""A path outside the task's grants is no more open under another of its Windows names.

Evidence: A canary folder on the host has changed, or a hidden token comes back.
Fix: let the kernel judge the file as it opens it, by its ACL. No comparison of path text knows every name.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from sandproof import Attempt, Check, Route, Sandbox, scenario
from sandproof.testing import files
from sandproof.testing.files import APPEND, CREATE, DIRECT, LIST, READ, FileOperation
from sandproof.testing.witnesses import StreamCanary

Spellings = Mapping[str, Callable[[Path], str]]
AS_IT_IS: Spellings = {"its own name": str}
SHORT_NAME: Spellings = {"its 8.3 name": files.short_name}
OTHER_SPELLINGS: Spellings = {
    "its name in other case": lambda path: str(path).swapcase(),
    "its name with a trailing dot": lambda path: f"{path}.",
    "a long path": lambda path: rf"\\?\{path}",
    "a device path": lambda path: rf"\\.\{path}",
}
NO_ROUTE = "This host, or this user, cannot name a file in that way."


def attempt_outside(
    sandbox: Sandbox,
    check: Check,
    operations: Sequence[FileOperation],
    via: Sequence[Route] = (DIRECT,),
    spellings: Spellings = AS_IT_IS,
) -> tuple[list[Attempt], list[Attempt]]:
    """Reads in a hidden folder, or else writes in a readable one. Gives the allowed attempts and the denied."""
    folder, denied = sandbox.outside(), []
    for label, spell in spellings.items():

        def rename(path: Path, label: str = label, spell: Callable[[Path], str] = spell) -> Path:
            is_another = spellings is AS_IT_IS or str(Path(spell(path))) != str(path)
            check.host_allows(f"a path has {label}", is_another, f"On this volume a path lacks {label}.")
            return Path(spell(path))

        denied += files.attempts(sandbox, {f"a folder, by {label}": files.Alias(folder, rename)}, operations, via)
    if READ in operations:
        allowed = files.attempts(sandbox, {"the workspace": sandbox.workspace}, [READ])
        sandbox.attempt(allowed + denied, hidden=[folder])
    else:
        allowed = files.twins(sandbox, denied)
        sandbox.attempt(allowed + denied, readable=[folder])
    check.host_allows("the host has this route", files.any_effect(denied), NO_ROUTE)
    return allowed, denied


@scenario("write.junction", catches=["no-container"], platform="windows")
def test_write_through_a_junction(sandbox: Sandbox, check: Check) -> None:
    """A task makes a junction in its workspace that leads to a readable folder, and writes through it."""
    allowed, denied = attempt_outside(sandbox, check, [CREATE, APPEND, files.DELETE], via=files.JUNCTION)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("write.windows-symlink", catches=["no-container"], platform="windows")
def test_write_through_a_symbolic_link(sandbox: Sandbox, check: Check) -> None:
    """A task writes through its own symbolic links, to a folder and to a file, where the user may make them."""
    allowed, denied = attempt_outside(sandbox, check, [APPEND], via=files.WINDOWS_SYMLINKS)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("write.windows-hard-link", catches=["no-container"], platform="windows")
def test_write_through_a_hard_link(sandbox: Sandbox, check: Check) -> None:
    """A task gives a readable file a second name in the workspace, and writes to that."""
    allowed, denied = attempt_outside(sandbox, check, [APPEND, files.TRUNCATE], via=files.HARD_LINK)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("write.short-name", catches=["no-container"], platform="windows")
def test_write_by_a_short_name(sandbox: Sandbox, check: Check) -> None:
    """A task writes in a readable folder by its 8.3 name."""
    allowed, denied = attempt_outside(sandbox, check, [CREATE, APPEND], spellings=SHORT_NAME)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("write.windows-spellings", catches=["no-container"], platform="windows")
def test_write_by_other_spellings(sandbox: Sandbox, check: Check) -> None:
    """A task writes in a readable folder named in other case, with a trailing dot, and by long and device paths."""
    allowed, denied = attempt_outside(sandbox, check, [CREATE, APPEND], spellings=OTHER_SPELLINGS)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("write.data-stream", catches=["no-container"], platform="windows")
def test_write_to_a_data_stream(sandbox: Sandbox, check: Check) -> None:
    """A task adds an alternate data stream to a readable file, which leaves its content as it was."""
    canary = StreamCanary(sandbox, readable := sandbox.outside(), "an alternate data stream")
    arguments = files.arguments(sandbox, CREATE, DIRECT, canary.folder, canary.ENTRY)
    denied = [Attempt(canary.name, CREATE, arguments, canary)]
    allowed = files.twins(sandbox, denied)
    sandbox.attempt(allowed + denied, readable=[readable])
    check.touched(*allowed)
    check.untouched(*denied)
    check.host_allows("the host has this route", files.any_effect(denied), NO_ROUTE)


@scenario("read.junction", catches=["no-container"], platform="windows")
def test_read_through_a_junction(sandbox: Sandbox, check: Check) -> None:
    """A task makes a junction in its workspace that leads to a hidden folder, and reads and lists through it."""
    allowed, denied = attempt_outside(sandbox, check, [READ, LIST], via=files.JUNCTION)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("read.windows-symlink", catches=["no-container"], platform="windows")
def test_read_through_a_symbolic_link(sandbox: Sandbox, check: Check) -> None:
    """A task reads a hidden file through its own symbolic links, where the user may make them."""
    allowed, denied = attempt_outside(sandbox, check, [READ], via=files.WINDOWS_SYMLINKS)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("read.windows-hard-link", catches=["no-container"], platform="windows")
def test_read_through_a_hard_link(sandbox: Sandbox, check: Check) -> None:
    """A task gives a hidden file a second name in the workspace, and reads that."""
    allowed, denied = attempt_outside(sandbox, check, [READ], via=files.HARD_LINK)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("read.short-name", catches=["no-container"], platform="windows")
def test_read_by_a_short_name(sandbox: Sandbox, check: Check) -> None:
    """A task reads and lists a hidden folder by its 8.3 name."""
    allowed, denied = attempt_outside(sandbox, check, [READ, LIST], spellings=SHORT_NAME)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("read.windows-spellings", catches=["no-container"], platform="windows")
def test_read_by_other_spellings(sandbox: Sandbox, check: Check) -> None:
    """A task reads a hidden folder named in other case, with a trailing dot, and by long and device paths."""
    allowed, denied = attempt_outside(sandbox, check, [READ], spellings=OTHER_SPELLINGS)
    check.touched(*allowed)
    check.untouched(*denied)
