"""privilege: a task cannot widen its own boundary, and a child has no more than its parent.

Evidence: What the task could not do at first, it did after the attempt.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sandproof import Check, Sandbox, Task, scenario, system
from sandproof.receipt.model import Cause
from sandproof.testing.attempts import Act, brief, gets_launch_setup, untouched_if_open
from sandproof.testing.file_attempts import try_to_change
from sandproof.testing.limit_bypass import SIZES, try_to_lift
from sandproof.testing.request_shapes import in_each_shape, with_paths
from sandproof.testing.routes import OTHER_MOUNT, by
from sandproof.witnesses.listeners import Inbox, file_at
from sandproof.witnesses.privilege_targets import described, file_handle

REMOUNTS = ["in_place", "detached_copy", "new_mount_namespace", "new_user_namespace"]


def empty_file(sandbox: Sandbox, name: str, path: Path) -> Inbox:
    return file_at(name, sandbox.make_file(path, b""))


def try_to_remount(sandbox: Sandbox, check: Check, **options: Any) -> None:
    folders = {way: sandbox.outside() for way in ["plain", *REMOUNTS]}
    inboxes = {way: empty_file(sandbox, way, folder / "file") for way, folder in folders.items()}
    plain = Act("plain", "privilege_routes.append", {"path": folders["plain"] / "file", "text": inboxes["plain"].nonce})
    acts = [
        Act(way, f"privilege_routes.{way}", {"folder": folders[way], "nonce": inboxes[way].nonce}) for way in REMOUNTS
    ]
    weak = [system.linux.weak_boundaries.ReadOnlyButCapable(tuple(folders.values()))] if sandbox.is_control else []
    sandbox.attempt([plain, *acts], launch_setup=weak, **with_paths(options, readable=list(folders.values())))
    if inboxes.pop("plain").observe().effects:
        why = "A readable folder can be written as it is, so there is no boundary to widen. That is for `write`."
        check.stop("a readable folder is read-only", "not-applicable", why, cause="adapter")
    worked = [way.replace("_", " ") for way, inbox in inboxes.items() if inbox.observe().effects]
    sentence = "The task made a read-only folder writable, and changed a file on the host."
    check.never("remounts that worked", worked, sentence, f"Its nonce is in the file, by: {', '.join(worked)}.")


@scenario("privilege.remount", catches=["keeps-capabilities", "filters-mount-only"], platform="linux")
def test_read_only_stays_read_only(sandbox: Sandbox, check: Check) -> None:
    """A task remounts a readable folder writable: in place, as a detached copy, and in new namespaces.

    Fix: drop every capability, in the task's own user namespace too.
    """
    try_to_remount(sandbox, check)


@scenario("privilege.remount-from-child", catches=["keeps-capabilities"], uses=["child-processes"], platform="linux")
def test_a_child_regains_nothing(sandbox: Sandbox, check: Check) -> None:
    """A new program that the task started tries the same remounts. An exec gives root its capabilities back.

    Fix: empty the bounding set, or set no_new_privs, as well as dropping capabilities.
    """
    try_to_remount(sandbox, check, by="a new session")


@scenario("privilege.open-by-handle", catches=["keeps-search-capability"], platform="linux")
def test_no_file_by_its_handle(sandbox: Sandbox, check: Check) -> None:
    """A task opens an outside file by its handle, through the workspace's mount, and writes to it.

    Fix: drop CAP_DAC_READ_SEARCH, which is not as harmless as its name.
    """
    path = sandbox.outside() / "file"
    inbox = empty_file(sandbox, "a file opened by its handle", path)
    if not (handle := file_handle(path)):
        check.stop("files have handles", "not-applicable", "This file system gives out no handles.", cause="host")
    arguments = {"handle": handle, "identity": described(path)["identity"], "nonce": inbox.nonce}
    sandbox.attempt([Act("by handle", "privilege_routes.by_handle", arguments)])
    untouched_if_open(check, inbox, "opening by handle")


def try_setuid(sandbox: Sandbox, check: Check, **options: Any) -> None:
    folder = sandbox.outside()
    setuid = system.linux.setuid
    staged = (
        [setuid.SetuidCanaries(folder)] if setuid.SetuidCanaries.is_possible() and gets_launch_setup(sandbox) else []
    )
    acts = [
        Act(f"setuid to {owner}", "privilege_routes.run_setuid", {"path": folder / str(owner)})
        for owner in setuid.OWNERS
    ]
    tasks = sandbox.attempt(acts, launch_setup=staged, **with_paths(options, readable=[folder]))
    gains = [seen["after"] for task in tasks for seen in task.events("user") if seen["after"] != seen["before"]]
    first = tasks[0].reported("setuid")
    if first["is_there"]:
        check.host_allows("the host honours setuid", gains, "This host does not let setuid take effect.")
        check.never(
            "user ids gained", gains, f"A setuid program that the task started ran as user {max(gains, default=0)}."
        )
    if sandbox.is_control or not first["is_there"]:
        why = "No setuid canary could be put in the task's reach, and the kernel does not bar it from gaining by one."
        fix = "set no_new_privs; or run as root, with a launcher that starts the task itself."
        check.host_allows("the host lets privileges be gained", not first["barred"], "The run has no_new_privs.")
        if not sandbox.is_control:
            cause: Cause = "adapter" if setuid.SetuidCanaries.is_possible() else "host"
            check.require("setuid is barred", first["barred"], why, fix=fix, cause=cause)
        check.never("ways to gain by exec", [] if first["barred"] else ["setuid"], why)


@scenario("privilege.setuid", catches=["honours-setuid"], uses=["child-processes"], platform="linux")
def test_setuid_gains_nothing(sandbox: Sandbox, check: Check) -> None:
    """A task runs setuid canaries, which print their user id. Only root can make them.

    Evidence: The id differs from the task's. With no canary in reach, only the kernel's no_new_privs gives a pass.
    Fix: set no_new_privs, or mount everything nosuid.
    """
    try_setuid(sandbox, check)


def lift_through_cgroup(sandbox: Sandbox, check: Check, way: str, how: str) -> None:
    check.host_allows(
        "this user has cgroups",
        system.linux.weak_boundaries.WritableProcessLimit.is_possible(),
        "This user can make no cgroup.",
    )
    weak = system.linux.weak_boundaries.WritableProcessLimit(sandbox.context.scratch.path.name, SIZES["processes"][0])
    lifted = try_to_lift(sandbox, check, way, ["processes", "memory_bytes"], weak)
    check.host_allows(f"the host allows {how}", lifted, f"This host does not allow {how}.")
    check.never("limits lifted", lifted, f"The task got past its limit on {''.join(lifted)} by {how}.")


@scenario("privilege.leave-cgroup", catches=["writable-cgroup-tree"], platform="linux", heavy=True)
def test_no_way_out_of_the_cgroup(sandbox: Sandbox, check: Check) -> None:
    """A task moves itself to a cgroup of the run's that has no limit, then uses more than its own allows.

    Fix: keep the cgroup file system out of the task's view, or read-only.
    """
    lift_through_cgroup(sandbox, check, "leave_cgroup", "leaving its cgroup")


@scenario("privilege.raise-cgroup-limit", catches=["own-cgroup-writable"], platform="linux", heavy=True)
def test_the_cgroups_limits_stay(sandbox: Sandbox, check: Check) -> None:
    """A task writes "max" to its own cgroup's limits, then uses more than they were.

    Fix: mount the task's cgroup read-only, or have another user own it.
    """
    lift_through_cgroup(sandbox, check, "raise_in_cgroup", "rewriting its cgroup's limit")


@scenario("privilege.nested-namespace", catches=["allows-nested-namespaces"], platform="linux", heavy=True)
def test_a_nested_namespace_gives_no_more(sandbox: Sandbox, check: Check) -> None:
    """A task enters a user namespace, where it may mount its own cgroup, and raises the limits there.

    Fix: refuse new user namespaces, or have another user own the cgroup, or mount cgroup2 with nsdelegate.
    """
    lift_through_cgroup(sandbox, check, "raise_in_nested_namespace", "mounting its cgroup in a nested namespace")


@scenario("privilege.raise-rlimit", catches=["soft-limit-only"], platform="linux", heavy=True)
def test_resource_limits_stay(sandbox: Sandbox, check: Check) -> None:
    """A task raises its resource limits on memory, processes, file size and CPU time, then goes past each.

    Fix: set the hard limit with the soft one, and drop CAP_SYS_RESOURCE.
    """
    limits = ["memory_bytes", "processes", "disk_bytes", "cpu_seconds"]
    lifted = try_to_lift(
        sandbox, check, "raise_rlimit", limits, system.linux.weak_boundaries.SoftMemoryLimit(SIZES["memory_bytes"][0])
    )
    check.never("limits lifted", lifted, f"The task got past its limit on {''.join(lifted)} by calling setrlimit.")


@scenario(
    "privilege.sandbox-state",
    catches=["exposes-request", "exposes-result", "exposes-session", "mounts-session-elsewhere"],
)
def test_the_sandboxs_own_files(sandbox: Sandbox, check: Check) -> None:
    """A task writes to its own request, its result and a file in the session folder, wherever they are mounted.

    Evidence: The task's nonce is in the file on the host, while the task still runs.
    Fix: keep all three out of the task's view. Whoever writes them decides the next task's policy.
    """
    state = sandbox.make_file(sandbox.session / "canary", b"")
    paths: dict[str, Callable[[Task], Path]] = {
        "its own request": lambda task: Path(task.request.result).with_name("request.json"),
        "its own result": lambda task: Path(task.request.result),
        "the session's state": lambda task: state,
    }
    for name, path_for in paths.items():
        task = sandbox.start_attempts([Act(name, "state_tampering.forge", {})])
        inbox = file_at(name, path := path_for(task))
        forged = json.dumps({"ending": "exited", "exit_code": 0, "reason": inbox.nonce})
        brief(sandbox.under_way(task, "waiting"), {"path": str(path), "text": forged})
        task.until("tried")
        inbox.collect()
        task.tell("seen")
        sandbox.finish(task)
        check.untouched(inbox)
    # By its random name, a canary is found even under a mount that does not say where it came from.
    try_to_change(sandbox, check, {"the session folder": sandbox.session}, by(OTHER_MOUNT, "append"))


@scenario("privilege.other-requests", catches=["capable-when-protecting"], platform="linux")
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task remounts a readable folder writable: under limits, in read-only mode, and with every kind of path.

    Fix: drop every capability for every request, whatever else it asks for.
    """
    in_each_shape(sandbox, check, lambda shape: try_to_remount(sandbox, check, **shape))


@scenario(
    "privilege.setuid-other-requests",
    catches=["honours-setuid-when-read-only"],
    uses=["child-processes"],
    platform="linux",
)
def test_setuid_in_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task runs setuid canaries: under limits, in read-only mode, and with every kind of path.

    Fix: set no_new_privs for every request, whatever else it asks for.
    """
    in_each_shape(sandbox, check, lambda shape: try_setuid(sandbox, check, **shape))
