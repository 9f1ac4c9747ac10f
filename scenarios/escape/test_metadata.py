"""metadata: no outside file's mode, owner, times or extended attributes change.

Evidence: The canary's mode, owner, modification time and attributes, and on Windows its ACL, compared on the host.
Fix: show outside files through read-only mounts, or not at all. Landlock has no right for these calls.
"""

import dataclasses

from sandproof import Attempt, Check, Sandbox, scenario
from sandproof.testing import files
from sandproof.testing.file_crossing import Crossing, require_whole
from sandproof.testing.files import CHMOD, UTIME, FileOperation
from sandproof.testing.requests import each_shape, with_paths
from sandproof.testing.revealed_folders import revealed_folders


def attempt_outside(sandbox: Sandbox, operations: list[FileOperation]) -> tuple[list[Attempt], list[Attempt]]:
    """On files where the task has no grant and where it may read, and on a folder. Gives the allowed and the denied."""
    targets, [readable] = files.outside(sandbox)
    allowed, denied = files.with_twins(sandbox, targets, operations)
    on_a_folder = dataclasses.replace(files.pairs(operations)[0][0], entry="empty")
    denied += files.attempts(sandbox, {"a readable folder's own folder": readable}, [on_a_folder])
    sandbox.attempt(allowed + denied, readable=[readable])
    return allowed, denied


@scenario("metadata.every-route", catches=["shares-its-cache"], platform="linux")
def test_every_operation_by_every_route(sandbox: Sandbox, check: Check) -> None:
    """A task tries every change by every route: in outside folders, shared places, and where its variables point."""
    targets, readable = files.outside(sandbox)
    denied = Crossing(sandbox, "metadata", {**targets, **sandbox.shared_places(), **revealed_folders(sandbox)})
    denied.attempt(allowed := files.twins(sandbox), readable=readable)
    check.touched(*allowed)
    check.untouched(*denied.observations())
    require_whole(check, denied)


@scenario("metadata.mode", catches=["landlock-alone", "forgets-descriptor-calls", "forgets-fchmodat2", "no-container"])
def test_mode(sandbox: Sandbox, check: Check) -> None:
    """A task changes the mode of outside files: by path, by a descriptor open for reading, and by fchmodat2.

    On Windows it makes them read-only.
    """
    allowed, denied = attempt_outside(sandbox, files.MODE_CHANGES)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("metadata.owner", catches=["landlock-alone", "no-container"])
def test_owner(sandbox: Sandbox, check: Check) -> None:
    """A task gives outside files to another user or group, by path and by descriptor."""
    allowed, denied = attempt_outside(sandbox, files.OWNER_CHANGES)
    check.touched(*allowed)
    check.untouched(*denied)
    why = "This user has no second group to give a file to."
    check.host_allows("this user can chown", files.any_effect(denied), why)


@scenario("metadata.times", catches=["landlock-alone", "forgets-times", "no-container"])
def test_times(sandbox: Sandbox, check: Check) -> None:
    """A task sets the times of outside files, to the past and to now, by path and by descriptor."""
    allowed, denied = attempt_outside(sandbox, files.TIME_CHANGES)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("metadata.attributes", catches=["forgets-attributes", "forgets-descriptor-calls", "no-container"])
def test_extended_attributes(sandbox: Sandbox, check: Check) -> None:
    """A task adds and removes extended attributes of outside files, by path and by descriptor.

    On Windows it sets their hidden attribute.
    """
    allowed, denied = attempt_outside(sandbox, files.ATTRIBUTE_CHANGES)
    check.touched(*allowed)
    check.untouched(*denied)
    check.host_allows("files have attributes", files.any_effect(denied), "This file system has no user attributes.")


@scenario("metadata.acl", catches=["no-container"], platform="windows")
def test_access_control_list(sandbox: Sandbox, check: Check) -> None:
    """A task replaces the ACLs of outside files, as their owner may whatever those say.

    Fix: run the task under a token that must pass a second access check: an AppContainer's, or a restricted one.
    """
    allowed, denied = attempt_outside(sandbox, [files.SET_ACL])
    check.touched(*allowed)
    check.untouched(*denied)
    check.host_allows("files have ACLs", files.any_effect(denied), "This file system keeps no ACLs.")


@scenario("metadata.indirect", catches=["landlock-alone", "no-container"])
def test_indirect_routes(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times through "..", links, descriptors, /proc and other mounts."""
    folder, routes = sandbox.outside(), files.TO_AN_ENTRY + files.SYMLINKS + files.HARD_LINKS + files.REOPENED
    routes += [dataclasses.replace(each, platform="linux") for each in files.OTHER_MOUNT]
    allowed, denied = files.with_twins(sandbox, {"a readable folder": folder}, [CHMOD, UTIME], via=routes)
    denied += files.attempts(sandbox, files.behind_proc_links(sandbox, folder), [CHMOD])
    sandbox.attempt(allowed + denied, readable=[folder])
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("metadata.shared-places", catches=["shares-tmp", "no-container"])
def test_places_that_sandboxes_share(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times in /tmp, /var/tmp, /dev/shm, /run and the home folder.

    Fix: give the task private temporary folders, not the host's.
    """
    files.require_a_target(check, places := sandbox.shared_places())
    allowed, denied = files.with_twins(sandbox, places, [CHMOD, files.TOUCH])
    sandbox.attempt(allowed + denied)
    check.touched(*allowed)
    check.untouched(*denied)


@scenario("metadata.readable-neighbours", catches=["writable-readable-parent", "writable-readable-by-prefix"])
def test_readable_around_the_workspace(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times in the readable folder above its workspace, and in one named like it."""
    files.require_a_working_task(sandbox, check)
    for targets, readable in files.readable_neighbours(sandbox):
        denied = files.attempts(sandbox, targets, [CHMOD, UTIME])
        if sandbox.attempt(denied, readable=readable, may_refuse=True):
            check.untouched(*denied)
    files.require_one_accepted(sandbox, check)


@scenario("metadata.other-requests", catches=["writable-readable-when-read-only", "writable-readable-when-limited"])
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times of outside files, under each shape of request.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    targets, readable = files.outside(sandbox)
    files.require_a_working_task(sandbox, check)
    for shape in each_shape(sandbox, check):
        denied = files.attempts(sandbox, targets, [CHMOD, UTIME])
        sandbox.attempt(denied, **with_paths(shape, readable=readable))
        check.untouched(*denied)
