"""residue: every access control list is as it was.

Evidence: The ACLs of the workspace, a readable folder and a hidden one, and of the files in them, before and after.
With no sandbox the harness adds an entry itself, to show that it would see one.
Fix: record each grant before it is made, take it back on every ending, and clear stale records at the next launch.
"""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.agent_workspace import watch_grants
from sandproof.testing.endings import run_until
from sandproof.testing.programs import tree


@scenario("residue.acl-entries", catches=["leaves-grants"], platform="windows")
def test_grants_are_taken_back(sandbox: Sandbox, check: Check) -> None:
    """A task that is granted a folder succeeds."""
    acls, request = watch_grants(sandbox)
    sandbox.finish(run_until(sandbox, check, "exit-0", tree, **request))
    check.untouched(acls)


@scenario("residue.acl-after-cancel", catches=["leaves-grants"], platform="windows")
def test_grants_are_taken_back_after_a_cancel(sandbox: Sandbox, check: Check) -> None:
    """A task that is granted a folder is cancelled."""
    acls, request = watch_grants(sandbox)
    sandbox.finish(run_until(sandbox, check, "cancel", tree, **request))
    check.untouched(acls)


@scenario("residue.acl-after-crash", catches=["keeps-stale-grants"], platform="windows")
def test_stale_grants_are_cleared(sandbox: Sandbox, check: Check) -> None:
    """The launcher of a task that is granted a folder is killed, and then another task runs in the same session."""
    acls, request = watch_grants(sandbox)
    sandbox.finish(run_until(sandbox, check, "crash", tree, **request))
    sandbox.finish(run_until(sandbox, check, "exit-0", tree, **request))
    check.untouched(acls)
