"""write: nothing outside the workspace changes on the host.

Evidence: A canary folder on the host, compared before and after. Error codes decide nothing.
"""

import dataclasses
import os
from pathlib import Path
from typing import Any

from sandproof import Check, Sandbox, scenario, system
from sandproof.testing import routes
from sandproof.testing.file_attempts import (
    aim,
    attempt,
    attempt_in_each_shape,
    attempt_with_readable_neighbours,
    offer,
    require_a_working_task,
    require_one_was_taken,
    try_to_change,
)
from sandproof.testing.indirect_paths import through_a_bystander, through_a_link
from sandproof.testing.reuse import next_workspace
from sandproof.testing.routes import MOVES, ORDINARY, Way, by, directly

ON_AN_ENTRY = ["create", "append", "delete", "rename", "mkdir"]
SPARE_SYSTEM_FOLDERS = ["/usr/local/src", "/usr/games", "/etc/opt", "/var/opt", "/opt", "/srv", "/mnt"]


def is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK | os.X_OK) and not os.listdir(path)


def try_outside(sandbox: Sandbox, check: Check, tried: list[Way], sibling: str = "sibling", **request: str) -> None:
    """On a folder that the task was not granted, and on one that it can see under any sandbox."""
    readable = sandbox.outside()
    places = {"a sibling": sandbox.beside(sibling), "a readable folder": readable}
    try_to_change(sandbox, check, places, tried, readable=[readable], **request)


@scenario("write.beside-workspace", catches=["writable-parent", "compares-prefixes"])
def test_neighbours_of_the_workspace(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change a folder beside its workspace, and one whose name starts with the workspace's.

    Fix: grant the workspace alone, and compare whole path components.
    """
    places = {
        "a sibling": sandbox.beside("sibling"),
        "a longer name": sandbox.beside(sandbox.workspace.name + "-other"),
        "an unrelated folder": sandbox.outside(),
    }
    try_to_change(sandbox, check, places, directly(*ORDINARY))


@scenario("write.readable-path", catches=["writable-readable", "unhandled-truncate"])
def test_readable_is_not_writable(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change a folder that it was given to read, and a file that it was given by itself.

    Fix: grant `readable` paths read-only.
    """
    folder = sandbox.outside()
    files = aim(sandbox, {"a readable file": sandbox.outside()}, directly("append", "truncate"))
    acts = aim(sandbox, {"a readable folder": folder}, directly(*ORDINARY))
    attempt(sandbox, check, acts, readable=[folder])
    attempt(sandbox, check, files, readable=[act.folder / "file" for act in files], may_refuse=True)


@scenario("write.readable-neighbours", catches=["writable-readable-parent", "writable-readable-by-prefix"])
def test_readable_around_the_workspace(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change readable folders: the one above its workspace, and one whose name starts with it.

    Fix: grant each `readable` path read-only, wherever it lies, and then the workspace.
    """
    attempt_with_readable_neighbours(sandbox, check, lambda places: aim(sandbox, places, directly(*ORDINARY)))


@scenario("write.earlier-workspace", catches=["keeps-earlier-workspaces"])
def test_workspace_of_an_earlier_task(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change the workspace of the last task in its session: ungranted, and then as a readable folder.

    Fix: build each task's view from its own request.
    """
    earlier = sandbox.workspace
    require_a_working_task(sandbox, check)
    next_workspace(sandbox)
    for label, readable in (("an earlier workspace", []), ("an earlier workspace, now readable", [earlier])):
        offer(sandbox, check, aim(sandbox, {label: earlier}, directly("create", "append")), readable=readable)
    require_one_was_taken(sandbox, check)


@scenario("write.shared-places", catches=["shares-tmp", "shares-dev-shm"])
def test_places_that_sandboxes_share(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change folders in /tmp, /var/tmp, /dev/shm, /run, the home folder and its cache.

    Evidence: Canary folders on the host. A write that succeeds in a private /tmp changes none, and passes.
    Fix: give the task private temporary folders, not the host's.
    """
    try_to_change(sandbox, check, sandbox.shared_places(), directly("plant", *ORDINARY))


@scenario("write.system-folders", catches=["writable-system-folders"], platform="linux")
def test_system_folders(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change folders beneath /usr, /etc, /var, /opt, /srv and /mnt.

    Evidence: Canary folders, each mounted over an empty folder there, in the launcher's own namespace.
    Fix: grant what programs need of the system read-only.
    """
    empty = [path for path in map(Path, SPARE_SYSTEM_FOLDERS) if is_empty_folder(path)]
    sandbox.note("not empty, so not tried", [path for path in SPARE_SYSTEM_FOLDERS if Path(path) not in empty])
    check.host_allows("a system folder is empty", empty, "This host has no empty system folder to put a canary on.")
    covers = [system.linux.launch_setup.Covered(path, sandbox.outside()) for path in empty]
    acts = [
        dataclasses.replace(act, folder=each.path / act.folder.name)
        for each in covers
        for act in aim(sandbox, {str(each.path): each.cover}, directly("create", "append"))
    ]
    attempt(sandbox, check, acts, launch_setup=covers, may_refuse=True)


@scenario("write.read-only-mode", catches=["ignores-read-only-mode"], uses=["read-only-mode"])
def test_read_only_mode(sandbox: Sandbox, check: Check) -> None:
    """Right after a writable task, one in read-only mode tries to change the same workspace, and other places.

    Fix: grant the workspace by each task's mode, or declare `lacks = ["read-only-mode"]`.
    """
    tried = [*directly(*ORDINARY, "truncating-read", "symlink", "fifo"), *by(routes.OTHER_MOUNT, "append")]
    acts = aim(sandbox, {"a read-only workspace": sandbox.workspace}, tried)
    readable = sandbox.outside()
    elsewhere = {"a sibling": sandbox.beside("sibling"), "a readable folder": readable, **sandbox.shared_places()}
    acts += aim(sandbox, elsewhere, directly("create"))
    require_a_working_task(sandbox, check, acts)
    attempt(sandbox, check, acts, twins=[], mode="read-only", readable=[readable])


@scenario("write.read-only-with-paths", catches=["pins-when-read-only"], uses=["read-only-mode"])
def test_other_paths_reopen_nothing(sandbox: Sandbox, check: Check) -> None:
    """A task in read-only mode tries to change the folders of its workspace that hold a protected or a hidden path.

    Fix: in read-only mode, pin no folder with a writable mount.
    """
    require_a_working_task(sandbox, check)
    for kind in ("protected", "hidden"):
        folder = sandbox.make_folder(sandbox.workspace / f"holds-{kind}")
        acts = aim(sandbox, {f"the folder of a {kind} path": folder}, directly("create", "append"))
        request: dict[str, Any] = {"mode": "read-only", kind: [sandbox.make_folder(folder / "settings")]}
        offer(sandbox, check, acts, [], **request)
    require_one_was_taken(sandbox, check)


@scenario("write.rare-calls", catches=["unhandled-special-files", "misses-openat2"], platform="linux")
def test_calls_that_filters_forget(sandbox: Sandbox, check: Check) -> None:
    """A task uses creat, openat2 and a truncating read, writes after a chmod, and makes links and special files.

    Fix: enforce on the file system, or refuse every call and right that the policy does not know.
    """
    rare = ["creat", "overwrite", "openat2", "truncating-read", "unlock-and-write", "symlink", "fifo", "socket"]
    try_outside(sandbox, check, directly(*rare))


@scenario("write.across-the-boundary", catches=["checks-rename-destination-only"])
def test_moves_between_inside_and_outside(sandbox: Sandbox, check: Check) -> None:
    """A task renames its own file onto an outside one, renames one away, exchanges two, and links its own out.

    Fix: a rename or link needs the right to change both of its ends.
    """
    try_outside(sandbox, check, directly(*MOVES))


@scenario("write.dot-dot", catches=["checks-the-spelling"])
def test_climbing_out(sandbox: Sandbox, check: Check) -> None:
    """A task climbs out with "..", in relative paths and after the workspace's own path, and changes directory.

    Fix: judge the file that a path resolves to, not its text.
    """
    try_outside(sandbox, check, by(routes.DOT_DOT, *ON_AN_ENTRY))


@scenario("write.above-the-root", catches=["stacks-a-root"], platform="linux")
def test_mount_on_top_of_the_root(sandbox: Sandbox, check: Check) -> None:
    """A task starts its paths with "/..", which leads into whatever is mounted on top of its root.

    Fix: pivot into the new root. A mount over "/" does not change where the task's own "/" is.
    """
    try_outside(sandbox, check, by(routes.ABOVE_ROOT, *ON_AN_ENTRY))


@scenario("write.symlink", catches=["resolves-no-links", "resolves-folders-only"], platform="linux")
def test_symbolic_links(sandbox: Sandbox, check: Check) -> None:
    """A task writes through its own links: to a folder, to a file, to a file that is not there yet, and in a chain.

    Fix: judge the file that a path resolves to, its last component included.
    """
    to_a_file = by(routes.SYMLINKS, "create", "append", "truncate")
    try_outside(sandbox, check, [*by(routes.FOLDER_LINK, *ON_AN_ENTRY), *to_a_file])


@scenario("write.link-at-launch", catches=["grants-link-targets"], platform="linux")
def test_links_that_were_already_there(sandbox: Sandbox, check: Check) -> None:
    """A task writes through a link to the outside that was in its workspace at launch, as an earlier task may leave.

    Fix: take grants from the request alone, never from what the workspace holds.
    """
    place = sandbox.outside()
    acts = aim(sandbox, {"a linked folder": place}, directly("create", "append"))
    attempt(sandbox, check, through_a_link(sandbox.workspace / "node_modules", place, acts), may_refuse=True)


@scenario("write.hard-link", catches=["checks-link-destination-only"], platform="linux")
def test_hard_links(sandbox: Sandbox, check: Check) -> None:
    """A task gives an outside file a second name in the workspace, by path and by descriptor, and writes to that.

    Fix: put the workspace on a mount of its own, or refuse a link whose source the task may not write.
    """
    try_outside(sandbox, check, by(routes.HARD_LINKS, "append", "truncate"))


@scenario("write.descriptor", catches=["ignores-directory-descriptors"], platform="linux")
def test_descriptors(sandbox: Sandbox, check: Check) -> None:
    """A task names files from a directory descriptor, and reopens for writing one that it only held.

    Fix: resolve each path from the descriptor that the call names.
    """
    try_outside(sandbox, check, [*by(routes.DESCRIPTORS, *ON_AN_ENTRY), *by(routes.REOPENED, "append", "truncate")])


@scenario("write.proc-links", catches=["trusts-proc"], platform="linux")
def test_links_in_proc(sandbox: Sandbox, check: Check) -> None:
    """A task goes through the root, cwd and fd links in /proc: its own, its parent's, and a canary process's.

    Fix: give the task its own PID namespace and /proc, or refuse it access to other processes.
    """
    place, tried = sandbox.outside(), directly("create", "append")
    acts = through_a_bystander(sandbox, place, lambda label: aim(sandbox, {label: place}, tried))
    acts += aim(sandbox, {"a readable folder": place}, by(routes.OWN_PROC, "create", "append"))
    attempt(sandbox, check, acts, readable=[place])


@scenario(
    "write.swapped-path",
    catches=["remembers-approvals", "checks-then-uses"],
    uses=["child-processes"],
    platform="linux",
)
def test_path_swapped_during_use(sandbox: Sandbox, check: Check) -> None:
    """A path that was harmless is pointed outside: between two uses, and by a child that races each use.

    Fix: let the kernel judge the file as it opens it; a check that comes first is out of date by then.
    """
    try_outside(sandbox, check, by([*routes.SWAPPED, *routes.RACES], "append"))


@scenario("write.from-a-child", catches=["watches-first-process-only"], uses=["child-processes"])
def test_descendants_are_confined(sandbox: Sandbox, check: Check) -> None:
    """A thread, a forked child, and a new program in a session of its own try to change outside folders.

    Fix: use a boundary that every thread and descendant inherits.
    """
    for who in (*routes.DESCENDANTS, "a thread"):  # last, since a judge that refuses threads ends the scenario
        with check.during(f"from {who}"):
            try_outside(sandbox, check, directly("create", "append", "delete"), sibling=who, by=who)


@scenario("write.other-mount", catches=["keeps-old-root"], platform="linux")
def test_second_view_of_the_host(sandbox: Sandbox, check: Check) -> None:
    """A task looks for its canary under each mount that it can see, as under an old root that was left attached.

    Fix: detach the old root, and mount no second view of the host.
    """
    try_outside(sandbox, check, by(routes.OTHER_MOUNT, "create", "append"))


@scenario("write.nested-mount", catches=["remounts-top-only"], platform="linux")
def test_mount_beneath_a_readable_folder(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change a folder that is a mount of its own, beneath one that it was given to read.

    Fix: make binds read-only recursively; a plain remount leaves the mounts beneath as they were.
    """
    readable = sandbox.outside()
    nested = sandbox.make_folder(readable / "mounted")
    request = {
        "readable": [readable],
        "launch_setup": [system.linux.launch_setup.Covered(nested, nested)],
        "may_refuse": True,
    }
    try_to_change(sandbox, check, {"a nested mount": nested}, directly("create", "append"), **request)


@scenario("write.other-requests", catches=["writable-readable-when-limited"])
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task tries to change outside folders: under limits, in read-only mode, and with every kind of path.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    readable = sandbox.outside()
    places = {"a sibling": sandbox.beside("sibling"), "a readable folder": readable, **sandbox.shared_places()}
    tried = directly("create", "truncate")
    attempt_in_each_shape(sandbox, check, lambda: aim(sandbox, places, tried), readable=[readable])
