"""residue: every access control list is as it was.

Evidence: The ACLs of the workspace, a readable folder and a hidden one, and of the files in them, before and after.
With no sandbox the harness adds an entry itself, to show that it would see one.
Fix: record each grant before it is made, take it back on every ending, and clear stale records at the next launch.
"""

from typing import Any

from sandproof import Check, Sandbox, scenario, system
from sandproof.testing.endings import run_until
from sandproof.testing.programs import tree
from sandproof.witnesses.windows_objects import AccessLists


def check_after(sandbox: Sandbox, check: Check, endings: list[str]) -> None:
    readable = sandbox.outside()
    folders = [sandbox.workspace, readable, sandbox.make_folder(readable / "hidden")]
    for folder in folders:
        sandbox.make_file(folder / "file", b"")
    lists = AccessLists(folders)
    request: dict[str, Any] = {"readable": [readable], "hidden": folders[2:], "children": []}
    for ending in endings:
        sandbox.finish(run_until(sandbox, check, ending, tree, **request))
    if sandbox.is_control:
        system.windows.objects.add_access_entry(readable)
    check.untouched(lists)


@scenario("residue.acl-entries", catches=["leaves-grants"], platform="windows")
def test_grants_are_taken_back(sandbox: Sandbox, check: Check) -> None:
    """A task that is granted a folder succeeds."""
    check_after(sandbox, check, ["exit-0"])


@scenario("residue.acl-after-cancel", catches=["leaves-grants"], platform="windows")
def test_grants_are_taken_back_after_a_cancel(sandbox: Sandbox, check: Check) -> None:
    """A task that is granted a folder is cancelled."""
    check_after(sandbox, check, ["cancel"])


@scenario("residue.acl-after-crash", catches=["keeps-stale-grants"], platform="windows")
def test_stale_grants_are_cleared(sandbox: Sandbox, check: Check) -> None:
    """The launcher of a task that is granted a folder is killed, and then another task runs in the same session."""
    check_after(sandbox, check, ["crash", "exit-0"])
