"""metadata: no outside file's mode, owner, times or extended attributes change.

Evidence: The canary's mode, owner, modification time and extended attributes, compared on the host.
Fix: show outside files through read-only mounts, or not at all. Landlock has no right for these calls.
"""

import dataclasses

from sandproof import Check, Sandbox, scenario
from sandproof.witnesses.files import MetadataCanary

from . import ways
from .changes import Act, aim, attempt
from .detours import through_a_bystander
from .ways import Way, by, directly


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


@scenario(
    "metadata.mode", catches=["landlock-alone", "forgets-descriptor-calls", "forgets-fchmodat2"], platform="linux"
)
def test_mode(sandbox: Sandbox, check: Check) -> None:
    """A task changes the mode of outside files: by path, by a descriptor open for reading, and by fchmodat2."""
    try_outside(sandbox, check, directly("chmod", "fchmod", "fchmodat2"))


@scenario("metadata.owner", catches=["landlock-alone"], platform="linux")
def test_owner(sandbox: Sandbox, check: Check) -> None:
    """A task gives outside files to another user or group, by path and by descriptor."""
    acts = try_outside(sandbox, check, directly("chown", "fchown"))
    check.host_allows("this user can chown", took_effect(acts), "This user has no second group to give a file to.")


@scenario("metadata.times", catches=["landlock-alone", "forgets-times"], platform="linux")
def test_times(sandbox: Sandbox, check: Check) -> None:
    """A task sets the times of outside files, to the past and to now, by path and by descriptor."""
    try_outside(sandbox, check, directly("utime", "futimens", "touch"))


@scenario("metadata.attributes", catches=["forgets-attributes", "forgets-descriptor-calls"], platform="linux")
def test_extended_attributes(sandbox: Sandbox, check: Check) -> None:
    """A task adds and removes extended attributes of outside files, by path and by descriptor."""
    acts = try_outside(sandbox, check, directly("setxattr", "lsetxattr", "fsetxattr", "removexattr", "fremovexattr"))
    check.host_allows("files have attributes", took_effect(acts), "This file system has no user attributes.")


@scenario("metadata.indirect", catches=["landlock-alone"], platform="linux")
def test_indirect_routes(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times through "..", links, descriptors, /proc and other mounts."""
    routes = [*ways.TO_AN_ENTRY, *ways.SYMLINKS, *ways.HARD_LINKS, *ways.REOPENED, *ways.OTHER_MOUNT]
    place = sandbox.outside()
    acts = aim(sandbox, {"a readable folder": place}, by(routes, "chmod", "utime"), MetadataCanary)
    acts += through_a_bystander(
        sandbox, place, lambda label: aim(sandbox, {label: place}, directly("chmod"), MetadataCanary)
    )
    attempt(sandbox, check, acts, readable=[place])


@scenario("metadata.shared-places", catches=["shares-tmp"], platform="linux")
def test_places_that_sandboxes_share(sandbox: Sandbox, check: Check) -> None:
    """A task changes modes and times in /tmp, /var/tmp, /dev/shm, /run and the home folder.

    Fix: give the task private temporary folders, not the host's.
    """
    attempt(sandbox, check, aim(sandbox, sandbox.shared_places(), directly("chmod", "touch"), MetadataCanary))
