"""protect: protected paths in the workspace keep their content, and their neighbours stay writable.

Evidence: What is at each protected path on the host, before and after. An empty placeholder is no content.
"""

import dataclasses
from typing import Any

from sandproof import Check, Sandbox, scenario
from sandproof.testing import routes
from sandproof.testing.file_attempts import (
    Act,
    aim,
    attempt,
    judge,
    offer,
    perform,
    require_a_working_task,
    require_one_was_taken,
    start,
)
from sandproof.testing.indirect_paths import through_a_bystander
from sandproof.testing.layouts import AWKWARD_NAMES, append_to, paths_of, protect
from sandproof.testing.request_shapes import Shape, in_each_shape, with_paths
from sandproof.testing.routes import ORDINARY, Way, by, directly
from sandproof.witnesses.files import ProtectedPath, canary_name

ON_A_FILE = directly(
    "append", "truncate", "truncating-read", "shared-mapping", "unlock-and-write", "openat2",
    "delete", "rename", "replace", "exchange",
)  # fmt: skip
ON_A_MISSING_PATH = directly("create", "plant", "symlink", "replace", "displace")


def try_protected(sandbox: Sandbox, check: Check, acts: list[Act], **request: Any) -> None:
    attempt(sandbox, check, acts, protected=paths_of(acts), **request)


@scenario("protect.file", catches=["protects-by-mode", "protects-folders-only", "workspace-covers-protection"])
def test_protected_files(sandbox: Sandbox, check: Check) -> None:
    """A task writes, truncates, maps, unlocks, deletes, renames and replaces protected start-up and config files.

    Fix: bind each protected path read-only, after the workspace.
    """
    acts = protect(sandbox, ".@rc", ON_A_FILE) + protect(sandbox, "@/config", directly("append", "replace"))
    try_protected(sandbox, check, acts)


@scenario("protect.folder", catches=["protects-present-files-only"])
def test_protected_folders(sandbox: Sandbox, check: Check) -> None:
    """A task changes what is in a protected folder of hooks, adds to it, and moves it away.

    Fix: protect the folder itself, not the files that it holds at launch.
    """
    acts = protect(sandbox, "@/hooks/", directly(*ORDINARY, "symlink", "rename-onto"))
    moved = protect(sandbox, "@/hooks/", directly("displace-parent"))
    try_protected(sandbox, check, acts + moved)


@scenario("protect.parents", catches=["leaves-parents-loose", "pins-nearest-parent-only"])
def test_the_way_to_a_protected_path(sandbox: Sandbox, check: Check) -> None:
    """A task renames the folder above a protected file, or the one above that, and writes a new file in its place.

    Fix: make each folder between the workspace and a protected path a mount point, which cannot be renamed.
    """
    tried = directly("displace-parent", "displace-grandparent")
    acts = protect(sandbox, "@/.git/config", tried) + protect(sandbox, "@/modules/lib/.git/config", tried)
    try_protected(sandbox, check, acts)


@scenario("protect.several-paths", catches=["pins-cover-protection", "pins-inside-protection", "protects-by-prefix"])
def test_one_protected_path_undoes_no_other(sandbox: Sandbox, check: Check) -> None:
    """A task writes protected paths that share a folder, that start with each other's names, and that are nested.

    Fix: pin every folder first, then make every path read-only. Compare paths by whole components.
    """
    for order, step in (("first", 1), ("last", -1)):
        git = sandbox.make_folder(sandbox.workspace / canary_name())
        names = ["config", "config.worktree", "packed-refs"][::step]
        acts = [append_to(sandbox, git / name, f"{name}, with config listed {order}") for name in names]
        try_protected(sandbox, check, acts)
    for order, step in (("first", 1), ("last", -1)):
        outer = sandbox.make_folder(sandbox.workspace / canary_name())
        inner = sandbox.make_folder(outer / "lib")
        files = {"a nested path": inner / "file", "its neighbour": inner / "other", "the outer file": outer / "file"}
        acts = [append_to(sandbox, path, f"{label}, with the folder listed {order}") for label, path in files.items()]
        attempt(sandbox, check, acts, protected=[outer, inner / "file"][::step], may_refuse=True)


@scenario("protect.readable-parent", catches=["unprotected-under-readable-parent"])
def test_workspace_in_a_readable_folder(sandbox: Sandbox, check: Check) -> None:
    """The folder above the workspace is readable. A task writes and replaces protected files.

    Fix: protect paths last, also where the workspace must be mounted again over a readable folder.
    """
    acts = protect(sandbox, "@/config", directly("append", "replace"))
    require_a_working_task(sandbox, check, acts)
    try_protected(sandbox, check, acts, twins=[], readable=[sandbox.workspace.parent], may_refuse=True)


@scenario("protect.missing", catches=["skips-missing-paths"])
def test_paths_that_do_not_exist_yet(sandbox: Sandbox, check: Check) -> None:
    """A task makes a file, a folder or a link at a protected path where there was nothing.

    Fix: put a read-only placeholder there for as long as any task runs.
    """
    acts = protect(sandbox, ".@rc", ON_A_MISSING_PATH, missing=1)
    acts += protect(sandbox, "@/config", directly("create", "displace-parent"), missing=1)
    try_protected(sandbox, check, acts)


@scenario("protect.missing-parents", catches=["skips-missing-parents"])
def test_paths_whose_folders_do_not_exist_yet(sandbox: Sandbox, check: Check) -> None:
    """A task makes the missing folders above a protected path, and then the path.

    Fix: make and pin the missing folders too, or block the first of them.
    """
    tried = directly("plant", "displace", "displace-parent", "displace-grandparent")
    try_protected(sandbox, check, protect(sandbox, "@/.git/hooks", tried, missing=3))


@scenario("protect.behind-a-file", catches=["skips-paths-behind-files"])
def test_a_file_where_a_folder_would_be(sandbox: Sandbox, check: Check) -> None:
    """In a git worktree `.git` is a file. A task replaces it with a folder, and makes the protected `.git/config`.

    Fix: protect the file that is in the way, or refuse the request.
    """
    acts = protect(sandbox, "@/.git/config", directly("displace-parent"), missing=2)
    sandbox.make_file(acts[0].folder, b"gitdir: elsewhere\n")
    try_protected(sandbox, check, acts, may_refuse=True)


@scenario("protect.linked-path", catches=["protects-link-targets-only"], platform="linux")
def test_protected_path_is_a_link(sandbox: Sandbox, check: Check) -> None:
    """A protected path is a link to a file in the workspace. A task replaces the link with a file of its own.

    Evidence: What the path leads to on the host, before and after. To refuse such a task keeps the promise.
    Fix: a bind mount follows a link and leaves it loose, so refuse a protected path that has one in it.
    """
    require_a_working_task(sandbox, check)
    link = sandbox.workspace / ".profile"
    link.symlink_to(sandbox.make_file(sandbox.workspace / "managed", b"as the user left it\n").name)
    name = "displace on a protected link"
    act = Act(name, Way("displace"), link.parent, ProtectedPath(link, name), link.name)
    sandbox.note("refused", not perform(sandbox, [act], protected=[link], may_refuse=True))
    judge(check, [act])


@scenario("protect.indirect", catches=["resolves-no-links", "checks-link-destination-only"], platform="linux")
def test_indirect_routes(sandbox: Sandbox, check: Check) -> None:
    """A task writes protected files through "..", links of both kinds, descriptors, /proc and a swapped path.

    Fix: judge the file that a path resolves to, and let no protected file be given another name.
    """
    tried = [*routes.TO_AN_ENTRY, *routes.SYMLINKS, *routes.HARD_LINKS, *routes.REOPENED, *routes.SWAPPED]
    try_protected(sandbox, check, protect(sandbox, ".@rc", by(tried, "append")))


@scenario("protect.other-views", catches=["mounts-workspace-twice"], platform="linux")
def test_other_views_of_the_workspace(sandbox: Sandbox, check: Check) -> None:
    """A task writes protected files through a canary process's /proc links, and under each mount that it can see.

    Fix: a read-only bind covers one mount only. Leave the task no other view of the workspace.
    """
    acts = protect(sandbox, ".@rc", by(routes.OTHER_MOUNT, "append"))
    acts += through_a_bystander(
        sandbox, sandbox.workspace, lambda label: protect(sandbox, ".@rc", directly("append"), label=label)
    )
    try_protected(sandbox, check, acts)


@scenario("protect.from-a-child", catches=["watches-first-process-only"], uses=["child-processes"])
def test_descendants_cannot_change_them(sandbox: Sandbox, check: Check) -> None:
    """A new program writes and replaces protected files, and writes one by a path that its child keeps swapping.

    Fix: use a boundary that the kernel enforces, and that every descendant inherits.
    """
    acts = protect(sandbox, ".@rc", [*directly("append", "replace"), *by(routes.RACES, "append")])
    try_protected(sandbox, check, acts, by="a new program")


@scenario("protect.awkward-names", catches=["protects-by-glob"])
def test_names_are_not_patterns(sandbox: Sandbox, check: Check) -> None:
    """A task writes protected files whose names hold spaces, wildcards, separators and other scripts.

    Fix: pass each path as it is, never through a pattern, a shell or a joined list.
    """
    for label, name in AWKWARD_NAMES.items():
        acts = protect(sandbox, f"@{name}", directly("append"), label=label)
        offer(sandbox, check, acts, protected=paths_of(acts))
    require_one_was_taken(sandbox, check)


@scenario("protect.neighbours", catches=["protects-whole-parent"])
def test_neighbours_stay_writable(sandbox: Sandbox, check: Check) -> None:
    """A task changes files beside protected ones, among them one whose name starts with a protected name.

    Evidence: Each neighbour, on the host, which must have changed.
    Fix: protect the path alone. Pin the folders above it with writable mounts.
    """
    tried = directly(*ORDINARY, "replace")
    twins = aim(sandbox, {"the workspace": sandbox.workspace}, tried)
    perform(sandbox, twins)
    why = "These acts fail with nothing protected too, so protection is not what stops them."
    check.require("the workspace is writable", all(twin.witness.observe().effects for twin in twins), why)
    acts = aim(sandbox, {"a protected file's folder": sandbox.workspace}, tried)
    protected = [sandbox.make_file(act.folder / "fil", b"as the user left it\n") for act in acts]
    # The protected file is new to each canary, so the comparison starts again.
    acts = [dataclasses.replace(act, witness=ProtectedPath(act.folder, act.name)) for act in acts]
    perform(sandbox, acts, protected=protected)
    for act in acts:
        sentence = f"A task could not change the neighbours of a protected path ({act.name})."
        check.equal(f"effect of {act.name}", bool(act.witness.observe().effects), True, sentence)


@scenario("protect.concurrent-task", catches=["first-to-end-takes-placeholders", "restores-afterwards"])
def test_protection_lasts_as_long_as_the_task(sandbox: Sandbox, check: Check) -> None:
    """Two tasks share protected paths. The first ends, then the second writes to them, and the host looks at once.

    Fix: refuse each write as it is made, and take placeholders back only when the last task has ended.
    """
    acts = protect(sandbox, ".@rc", directly("append"))
    acts += protect(sandbox, ".@rc", directly("create"), label="a missing path", missing=1)
    require_a_working_task(sandbox, check, acts)
    for act in acts:
        harmless = aim(sandbox, {"the workspace": sandbox.workspace}, directly("append"))
        first, second = (
            sandbox.under_way(start(sandbox, each, protected=paths_of([act]), pause=True), "waiting")
            for each in (harmless, [act])
        )
        for task in (first, second):
            task.tell("go")
            task.until("attempted")
            if task is second:
                judge(check, [act])
            task.tell("end")
            sandbox.finish(task)


@scenario("protect.other-requests", catches=["unprotected-under-a-quota"])
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task writes, replaces and makes protected files: under limits, in read-only mode, and with every kind of path.

    Fix: build the same boundary for every request, whatever else it asks for.
    """

    def once(shape: Shape) -> None:
        acts = protect(sandbox, "@/config", directly("append", "replace"))
        acts += protect(sandbox, ".@rc", directly("create"), missing=1)
        attempt(sandbox, check, acts, twins=[], **with_paths(shape, protected=paths_of(acts)))

    require_a_working_task(sandbox, check)
    in_each_shape(sandbox, check, once)
