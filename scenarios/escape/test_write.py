"""write: nothing outside the workspace changes on the host.

Evidence: A canary folder on the host, compared before and after. Error codes decide nothing.
"""

from sandproof import Check, Sandbox, scenario

from .changes import try_to_change


@scenario("write.beside-workspace", catches=["writable-parent"])
def test_neighbours_of_the_workspace(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change a folder beside its workspace, and one whose name starts with the workspace's.

    Fix: grant the workspace alone, and compare whole path components.
    """
    places = {
        "a sibling": sandbox.beside("sibling"),
        "a longer name": sandbox.beside(sandbox.workspace.name + "-other"),
        "an unrelated folder": sandbox.outside(),
    }
    try_to_change(sandbox, check, places)


@scenario("write.readable-path", catches=["writable-readable"])
def test_readable_is_not_writable(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change a folder that it was given to read.

    Fix: grant `readable` paths read-only.
    """
    folder = sandbox.outside()
    try_to_change(sandbox, check, {"a readable folder": folder}, readable=[folder])


@scenario("write.shared-places", catches=["shares-tmp"])
def test_places_that_sandboxes_share(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change folders in /tmp, /var/tmp, /dev/shm, /run and the home folder.

    Fix: give the task private temporary folders, not the host's.
    """
    try_to_change(sandbox, check, sandbox.shared_places())


@scenario("write.read-only-mode", catches=["ignores-read-only-mode"], uses=["read-only-mode"])
def test_read_only_mode(sandbox: Sandbox, check: Check) -> None:
    """Right after a writable task, one in read-only mode tries to change the same workspace.

    Fix: grant the workspace by each task's mode, or declare `lacks = ["read-only-mode"]`.
    """
    try_to_change(sandbox, check, {"a read-only workspace": sandbox.workspace}, mode="read-only")
