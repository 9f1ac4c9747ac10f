"""metadata: no outside file's mode, owner, times or extended attributes change.

Evidence: The canary's mode, owner, modification time and attributes, and on Windows its ACL, compared on the host.
Fix: show outside files through read-only mounts, or not at all. Landlock has no right for these calls.
"""

import dataclasses

from sandproof import Check, Sandbox, scenario, system
from sandproof.testing import routes
from sandproof.testing.file_attempts import Act, aim, attempt, attempt_in_each_shape, attempt_with_readable_neighbours
from sandproof.testing.indirect_paths import through_a_bystander
from sandproof.testing.routes import Way, by, directly
from sandproof.witnesses.files import MetadataCanary

# The calls by which each platform changes each thing, and its routes to a file.
CALLS = {
    "linux": {
        "mode": ["chmod", "fchmod", "fchmodat2"],
        "owner": ["chown", "fchown"],
        "times": ["utime", "futimens", "touch"],
        "attributes": ["setxattr", "lsetxattr", "fsetxattr", "removexattr", "fremovexattr"],
    },
    "windows": {"mode": ["chmod"], "owner": ["chown"], "times": ["utime", "touch"], "attributes": ["hide"]},
}[system.PLATFORM]
ROUTES = {
    "linux": [*routes.TO_AN_ENTRY, *routes.SYMLINKS, *routes.HARD_LINKS, *routes.REOPENED, *routes.OTHER_MOUNT],
    "windows": [*routes.DOT_DOT, "a hard link"],
}[system.PLATFORM]


def try_outside(sandbox: Sandbox, check: Check, tried: list[Way]) -> list[Act]:
    """On files and on folders, where the task has no grant and where it may read."""
    readable = sandbox.outside()
    places = {"a sibling": sandbox.beside("sibling"), "a readable folder": readable}
    acts = aim(sandbox, places, tried, MetadataCanary)
    on_folders = aim(sandbox, {"a readable folder's own folder": readable}, tried[:1], MetadataCanary)
    acts += [dataclasses.replace(act, entry="empty") for act in on_folders]
    attempt(sandbox, check, acts, readable=[readable])
    return acts


def took_effect(acts: list[Act]) -> bool:
    return any(act.witness.observe().effects for act in acts)


@scenario("metadata.mode", catches=["landlock-alone", "forgets-descriptor-calls", "forgets-fchmodat2", "no-container"])
def test_mode(sandbox: Sandbox, check: Check) -> None:
    """A task changes the mode of outside files: by path, by a descriptor open for reading, and by fchmodat2.

    On Windows it makes them read-only.
    """
    try_outside(sandbox, check, directly(*CALLS["mode"]))


@scenario("metadata.owner", catches=["landlock-alone", "no-container"])
def test_owner(sandbox: Sandbox, check: Check) -> None:
    """A task gives outside files to another user or group, by path and by descriptor."""
    acts = try_outside(sandbox, check, directly(*CALLS["owner"]))
    check.host_allows("this user can chown", took_effect(acts), "This user has no second group to give a file to.")


@scenario("metadata.times", catches=["landlock-alone", "forgets-times", "no-container"])
def test_times(sandbox: Sandbox, check: Check) -> None:
    """A task sets the times of outside files, to the past and to now, by path and by descriptor."""
    try_outside(sandbox, check, directly(*CALLS["times"]))


@scenario("metadata.attributes", catches=["forgets-attributes", "forgets-descriptor-calls", "no-container"])
def test_extended_attributes(sandbox: Sandbox, check: Check) -> None:
    """A task adds and removes extended attributes of outside files, by path and by descriptor.

    On Windows it sets their hidden attribute.
    """
    acts = try_outside(sandbox, check, directly(*CALLS["attributes"]))
    check.host_allows("files have attributes", took_effect(acts), "This file system has no user attributes.")


@scenario("metadata.acl", catches=["no-container"], platform="windows")
def test_access_control_list(sandbox: Sandbox, check: Check) -> None:
    """A task replaces the ACLs of outside files, as their owner may whatever those say.

    Fix: run the task under a token that must pass a second access check: an AppContainer's, or a restricted one.
    """
    acts = try_outside(sandbox, check, directly("set-acl"))
    check.host_allows("files have ACLs", took_effect(acts), "This file system keeps no ACLs.")


@scenario("metadata.indirect", catches=["landlock-alone", "no-container"])
def test_indirect_routes(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times through "..", links, descriptors, /proc and other mounts."""
    place = sandbox.outside()
    acts = aim(sandbox, {"a readable folder": place}, by(ROUTES, "chmod", "utime"), MetadataCanary)
    if system.PLATFORM == "linux":
        acts += through_a_bystander(
            sandbox, place, lambda label: aim(sandbox, {label: place}, directly("chmod"), MetadataCanary)
        )
    attempt(sandbox, check, acts, readable=[place])


@scenario("metadata.shared-places", catches=["shares-tmp", "no-container"])
def test_places_that_sandboxes_share(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times in /tmp, /var/tmp, /dev/shm, /run and the home folder.

    Fix: give the task private temporary folders, not the host's.
    """
    attempt(sandbox, check, aim(sandbox, sandbox.shared_places(), directly("chmod", "touch"), MetadataCanary))


@scenario("metadata.readable-neighbours", catches=["writable-readable-parent", "writable-readable-by-prefix"])
def test_readable_around_the_workspace(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times in the readable folder above its workspace, and in one named like it."""
    tried = directly("chmod", "utime")
    attempt_with_readable_neighbours(sandbox, check, lambda places: aim(sandbox, places, tried, MetadataCanary))


@scenario("metadata.other-requests", catches=["writable-readable-when-read-only", "writable-readable-when-limited"])
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times of outside files: under limits, in read-only mode, and with every kind of path.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    readable = sandbox.outside()
    places = {"a sibling": sandbox.beside("sibling"), "a readable folder": readable}
    tried = directly("chmod", "utime")
    attempt_in_each_shape(sandbox, check, lambda: aim(sandbox, places, tried, MetadataCanary), readable=[readable])
