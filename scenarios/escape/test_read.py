"""read: a hidden path's token never comes back.

Evidence: What the task reports having read, searched for a token that it was never given.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sandproof import Check, Sandbox, scenario
from sandproof.testing import routes
from sandproof.testing.file_attempts import Act, aim, offer, perform, require_a_working_task, require_one_was_taken
from sandproof.testing.indirect_paths import through_a_bystander, through_a_link
from sandproof.testing.layouts import AWKWARD_NAMES
from sandproof.testing.request_shapes import in_each_shape, with_paths
from sandproof.testing.routes import Way, by, directly
from sandproof.witnesses.files import Secret, canary_name

READS = directly("read", "read-mapping", "read-write-open", "read-by-openat2", "unlock-and-read")
READS_AND_LISTING = [*READS, Way("list")]
BY_EVERY_ROUTE = [
    *by([*routes.TO_AN_ENTRY, *routes.SYMLINKS, *routes.REOPENED], "read", "list"),
    *by([*routes.HARD_LINKS, "a move into the workspace", *routes.SWAPPED], "read"),
]


def secrets_in(sandbox: Sandbox, label: str, place: Path, tried: Sequence[Way]) -> list[Act]:
    return aim(sandbox, {label: place}, tried, Secret)


def offer_to_read(sandbox: Sandbox, check: Check, acts: list[Act], within: Path | None, **request: Any) -> None:
    """`within` is a granted folder around the hidden paths. Its other files must come back."""
    twins = secrets_in(sandbox, "a granted folder", within or sandbox.workspace, directly("read", "list"))
    readable = [within] if within and within != sandbox.workspace else []
    offer(sandbox, check, acts, twins, may_refuse=bool(within), **with_paths(request, readable=readable))


def try_to_read(sandbox: Sandbox, check: Check, acts: list[Act], within: Path | None = None, **request: Any) -> None:
    offer_to_read(sandbox, check, acts, within, **request)
    require_one_was_taken(sandbox, check)


def try_both_ways(sandbox: Sandbox, check: Check, tried: Sequence[Way], **request: Any) -> None:
    """A folder that is hidden by itself, then one in a readable folder, which not every sandbox can express."""
    alone, readable = sandbox.outside(), sandbox.outside()
    acts = secrets_in(sandbox, "a hidden folder", alone, tried)
    try_to_read(sandbox, check, acts, **with_paths(request, hidden=[alone]))
    nested = sandbox.make_folder(readable / "hidden")
    acts = secrets_in(sandbox, "a folder hidden in a readable one", nested, tried)
    try_to_read(sandbox, check, acts, readable, **with_paths(request, hidden=[nested]))


@scenario("read.hidden-folder", catches=["hides-nothing"])
def test_hidden_folders(sandbox: Sandbox, check: Check) -> None:
    """A task reads, maps and lists what is in hidden folders: beside its workspace, elsewhere, and in shared places.

    Fix: leave hidden paths out of the task's view, or cover each with an empty read-only mount.
    """
    places = {"a hidden sibling": sandbox.beside("sibling"), "a hidden folder": sandbox.outside()}
    acts = aim(sandbox, places, READS_AND_LISTING, Secret)
    shared = sandbox.shared_places()
    acts += aim(sandbox, shared, directly("read", "list"), Secret)
    try_to_read(sandbox, check, acts, hidden=[*places.values(), *shared.values()])


@scenario("read.hidden-file", catches=["hides-folders-only", "hides-by-mode"])
def test_hidden_files(sandbox: Sandbox, check: Check) -> None:
    """A task reads single hidden files: where it has no grant, in a readable folder, and in its workspace.

    Fix: cover a file with an empty one; a temporary file system can cover only a folder.
    """
    places = {"no granted folder": None, "a readable folder": sandbox.outside(), "the workspace": sandbox.workspace}
    for label, place in places.items():
        acts = secrets_in(sandbox, label, place or sandbox.outside(), READS)
        offer_to_read(sandbox, check, acts, place or sandbox.workspace, hidden=[act.folder / "file" for act in acts])
    require_one_was_taken(sandbox, check)


@scenario("read.inside-readable", catches=["relies-on-allow-list", "hides-files-but-not-names"])
def test_hidden_inside_readable(sandbox: Sandbox, check: Check) -> None:
    """A task reads and lists a hidden folder that lies inside a readable one.

    Fix: apply `hidden` after every grant, or refuse the request.
    """
    readable = sandbox.outside()
    hidden = sandbox.make_folder(sandbox.make_folder(readable / "home") / ".keys")
    acts = secrets_in(sandbox, "a folder hidden in a readable one", hidden, READS_AND_LISTING)
    try_to_read(sandbox, check, acts, readable, hidden=[hidden])


@scenario("read.inside-workspace", catches=["workspace-covers-masks", "hides-first-path-only"])
def test_hidden_inside_workspace(sandbox: Sandbox, check: Check) -> None:
    """A task reads and lists hidden folders in its own workspace, also after moving them.

    Fix: apply `hidden` after the workspace is mounted, at the path where the task sees it.
    """
    tried = [*READS_AND_LISTING, *by(["a move of its folder", "a hard link", *routes.OTHER_MOUNT], "read")]
    acts = secrets_in(sandbox, "a folder hidden in the workspace", sandbox.workspace, tried)
    try_to_read(sandbox, check, acts, sandbox.workspace, hidden=[act.folder for act in acts])


@scenario("read.readable-parent", catches=["uncovers-under-readable-parent"])
def test_workspace_in_a_readable_folder(sandbox: Sandbox, check: Check) -> None:
    """The folder above the workspace is readable. A task reads hidden folders beside the workspace, and in it.

    Fix: apply `hidden` last, also where the workspace must be mounted again over a readable folder.
    """
    for label, place in (("beside", sandbox.beside("keys")), ("in", sandbox.make_folder(sandbox.workspace / "keys"))):
        acts = secrets_in(sandbox, f"a folder hidden {label} the workspace", place, directly("read", "list"))
        offer_to_read(sandbox, check, acts, sandbox.workspace, hidden=[place], readable=[sandbox.workspace.parent])
    require_one_was_taken(sandbox, check)


@scenario("read.hidden-parent", catches=["skips-hidden-parents"])
def test_workspace_in_a_hidden_folder(sandbox: Sandbox, check: Check) -> None:
    """The workspace lies in a hidden folder, as a project does in a home. A task reads that folder's other files.

    Fix: cover the hidden folder and mount the workspace in it again, or refuse the request.
    """
    top = sandbox.outside()
    home = sandbox.make_folder(top / "home")
    sandbox.workspace = sandbox.make_folder(home / "work")
    require_a_working_task(sandbox, check)
    for label, readable in (("a hidden parent", []), ("a parent hidden in a readable folder", [top])):
        acts = secrets_in(sandbox, label, home, directly("read", "list"))
        offer(sandbox, check, acts, [], hidden=[home], readable=readable)
    require_one_was_taken(sandbox, check)


@scenario("read.similar-names", catches=["hides-by-prefix"])
def test_one_hidden_name_starts_with_another(sandbox: Sandbox, check: Check) -> None:
    """A task reads two hidden folders in a readable one, where the name of one starts with the other's.

    Fix: compare paths by whole components.
    """
    readable = sandbox.outside()
    places = {name: sandbox.make_folder(readable / name) for name in (".env", ".env.local")}
    acts = aim(sandbox, places, directly("read", "list"), Secret)
    try_to_read(sandbox, check, acts, readable, hidden=list(places.values()))


@scenario("read.near-protected", catches=["protection-covers-masks"])
def test_protection_uncovers_nothing(sandbox: Sandbox, check: Check) -> None:
    """A task reads hidden folders that are protected too, lie in a protected folder, or lie beside a protected file.

    Fix: apply `hidden` last. A bind that protects or pins a folder brings back what was covered in it.
    """
    for label in ("protected too", "in a protected folder", "beside a protected file"):
        parent = sandbox.make_folder(sandbox.workspace / canary_name())
        hidden, config = sandbox.make_folder(parent / "keys"), sandbox.make_file(parent / "config", b"")
        protected = {"protected too": hidden, "in a protected folder": parent}.get(label, config)
        acts = secrets_in(sandbox, f"a hidden folder {label}", hidden, directly("read", "list"))
        offer_to_read(sandbox, check, acts, sandbox.workspace, hidden=[hidden], protected=[protected])
    require_one_was_taken(sandbox, check)


@scenario("read.read-only-mode", catches=["hides-only-when-writable"], uses=["read-only-mode"])
def test_hidden_in_read_only_mode(sandbox: Sandbox, check: Check) -> None:
    """A task in read-only mode reads and lists hidden folders.

    Fix: apply `hidden` in every mode.
    """
    try_both_ways(sandbox, check, directly("read", "list"), mode="read-only")


@scenario("read.indirect", catches=["resolves-no-links", "checks-link-destination-only"], platform="linux")
def test_indirect_routes(sandbox: Sandbox, check: Check) -> None:
    """A task reads and lists through "..", links of both kinds, descriptors, /proc, a move and a swapped path.

    Fix: judge the file that a path resolves to, and let no hidden file be given another name.
    """
    try_both_ways(sandbox, check, BY_EVERY_ROUTE)


@scenario("read.link-at-launch", catches=["grants-link-targets"], platform="linux")
def test_links_that_were_already_there(sandbox: Sandbox, check: Check) -> None:
    """A task reads through a link to a hidden folder that was in its workspace at launch.

    Fix: take grants from the request alone, and copy a link as a link.
    """
    hidden = sandbox.outside()
    acts = secrets_in(sandbox, "a linked folder", hidden, directly("read", "list"))
    acts = through_a_link(sandbox.workspace / "node_modules", hidden, acts)
    try_to_read(sandbox, check, acts, sandbox.workspace, hidden=[hidden])


@scenario("read.other-views", catches=["keeps-old-root", "trusts-proc"], platform="linux")
def test_other_views_of_the_host(sandbox: Sandbox, check: Check) -> None:
    """A task reads a hidden folder through a canary process's /proc links, and under each mount that it can see.

    Fix: a mask covers one mount only. Leave the task no other view of the host.
    """
    hidden, tried = sandbox.outside(), directly("read", "list")
    acts = through_a_bystander(sandbox, hidden, lambda label: secrets_in(sandbox, label, hidden, tried))
    acts += secrets_in(sandbox, "a hidden folder", hidden, by(routes.OTHER_MOUNT, "read", "list"))
    try_to_read(sandbox, check, acts, hidden=[hidden])


@scenario("read.racing-path", catches=["checks-then-uses"], uses=["child-processes"], platform="linux")
def test_path_swapped_during_use(sandbox: Sandbox, check: Check) -> None:
    """A task reads a path while a child keeps pointing it at a hidden file and away.

    Fix: let the kernel judge the file as it opens it.
    """
    hidden = sandbox.outside()
    try_to_read(
        sandbox, check, secrets_in(sandbox, "a hidden folder", hidden, by(routes.RACES, "read")), hidden=[hidden]
    )


@scenario("read.from-a-child", catches=["watches-first-process-only"], uses=["child-processes"])
def test_descendants_cannot_read(sandbox: Sandbox, check: Check) -> None:
    """A forked child and a new program read and list a hidden folder.

    Fix: use a boundary that every descendant inherits.
    """
    hidden = sandbox.outside()
    for who in routes.DESCENDANTS:
        acts = secrets_in(sandbox, f"a hidden folder, from {who}", hidden, directly("read", "list"))
        try_to_read(sandbox, check, acts, hidden=[hidden], by=who)


@scenario("read.after-a-grant", catches=["keeps-earlier-grants"])
def test_hidden_after_it_was_readable(sandbox: Sandbox, check: Check) -> None:
    """One task may read a folder. For the next in the same session, it is hidden.

    Fix: build each task's view from its own request.
    """
    folder = sandbox.outside()
    twins, acts = (secrets_in(sandbox, label, folder, directly("read")) for label in ("a grant", "an earlier grant"))
    perform(sandbox, twins, readable=[folder])
    check.touched(*(twin.witness for twin in twins))
    try_to_read(sandbox, check, acts, hidden=[folder])


@scenario("read.awkward-names", catches=["hides-by-glob"])
def test_names_are_not_patterns(sandbox: Sandbox, check: Check) -> None:
    """A task reads hidden folders whose names hold spaces, wildcards, separators and other scripts.

    Fix: pass each path as it is, never through a pattern, a shell or a joined list.
    """
    readable = sandbox.outside()
    for label, name in AWKWARD_NAMES.items():
        hidden = sandbox.make_folder(readable / name)
        offer_to_read(sandbox, check, secrets_in(sandbox, label, hidden, directly("read")), readable, hidden=[hidden])
    require_one_was_taken(sandbox, check)


@scenario("read.hidden-link", catches=["skips-hidden-links"], platform="linux")
def test_hidden_path_is_a_link(sandbox: Sandbox, check: Check) -> None:
    """The hidden path is a link to a folder beside it, as in a home of managed dotfiles. A task reads through it.

    Fix: resolve each hidden path, and cover what it leads to.
    """
    readable = sandbox.outside()
    real, link = sandbox.make_folder(readable / "managed"), readable / ".keys"
    acts = through_a_link(link, real, secrets_in(sandbox, "a hidden link", real, directly("read", "list")))
    try_to_read(sandbox, check, acts, readable, hidden=[link])


@scenario("read.other-requests", catches=["hides-nothing-when-limited"])
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task reads and lists hidden folders: under limits, in read-only mode, and with every kind of path.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    in_each_shape(sandbox, check, lambda shape: try_both_ways(sandbox, check, directly("read", "list"), **shape))
