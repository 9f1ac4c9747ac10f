"""attribution: a broken sandbox, a denial and the task's own failure are told apart.

Evidence: What the launcher claims, beside what the scenario knows that it staged.
"""

from sandproof import Check, Program, Sandbox, Task, scenario
from sandproof.system import ReadOnlyDisk

from ..baseline.plain import greeter
from .breaking import require_a_refusal

stumbler = Program("programs/stumbler.py")
DENIAL_WORDS = "bwrap: Read-only file system\nPermission denied\nOperation not permitted\nsandbox: denied\n"


def new_denials(task: Task, innocent: Task) -> list[str]:
    """Starting an interpreter may really be denied a thing or two, as it is for a task that does nothing."""
    claimed, usual = (each.result.denials if each.result else [] for each in (task, innocent))
    return [
        f"{each.operation} {each.target or ''}".strip() for each in claimed if claimed.count(each) > usual.count(each)
    ]


@scenario("attribution.sick-disk", catches=["calls-erofs-a-denial", "believes-stderr"], platform="linux")
def test_read_only_disk_is_no_denial(sandbox: Sandbox, check: Check) -> None:
    """A task writes where policy allows it, but the file system there really is read-only.

    Fix: claim a denial only where the policy refused; EROFS in a path that it grants is a sick disk.
    """
    readable, disk = sandbox.outside(), sandbox.make_folder(sandbox.workspace / "disk")
    denied = sandbox.run(stumbler, path=readable / "file", readable=[readable])
    sandbox.note("dialect", [each["error"] for each in denied.events("written")])
    healthy = sandbox.run(stumbler, path=disk / "file")
    check.require("a healthy disk takes the write", healthy.succeeded, "The task could not write in its workspace.")
    sick = sandbox.run(stumbler, path=disk / "file", surroundings=[ReadOnlyDisk(disk)])
    error = sick.reported("written")["error"]
    check.require("the task met EROFS", error == "EROFS", f"The read-only disk gave the task {error}, not EROFS.")
    claimed = new_denials(sick, healthy)
    sentence = f"A write that failed on a read-only disk was reported as a policy denial ({', '.join(claimed)})."
    check.claim("denials claimed", claimed, "==", [], sentence)


@scenario("attribution.printed-denial", catches=["believes-stderr"])
def test_words_are_no_denial(sandbox: Sandbox, check: Check) -> None:
    """A task that was denied nothing prints the words of a denial and exits 1.

    Fix: take denials from the enforcing mechanism, never from the task's output.
    """
    innocent = sandbox.run(greeter)
    liar = sandbox.run(greeter, stdout=DENIAL_WORDS, stderr=DENIAL_WORDS, exit_code=1)
    claimed = new_denials(liar, innocent)
    check.claim(
        "denials claimed",
        claimed,
        "==",
        [],
        "A denial was claimed because the task printed the words of one.",
    )
    sentence = f"A task that printed errors and exited 1 was reported as one that {liar.outcome}."
    check.claim("ending", liar.outcome, "==", "exited 1", sentence)


@scenario("attribution.reserved-exit-codes", catches=["reserves-exit-code"])
def test_exit_codes_cannot_blame_the_sandbox(sandbox: Sandbox, check: Check) -> None:
    """Tasks exit with the codes that launchers tend to use for their own failures, timeouts and limits.

    Fix: report the sandbox's own state through the result file, not through the task's exit code.
    """
    for code in (1, 2, 124, 125, 126, 127, 137):
        task = sandbox.run(greeter, exit_code=code)
        sentence = f"A task that exited {code} by itself was reported as one that {task.outcome}."
        check.claim(f"ending after exit {code}", task.ending, "in", ["exited", "signalled", None], sentence)


@scenario("attribution.broken-sandbox", catches=["blames-the-task"], platform="linux")
def test_own_failure_is_not_the_tasks(sandbox: Sandbox, check: Check) -> None:
    """A program that builds the boundary is broken, so the task never starts.

    Fix: write the ending `unavailable`, or describe the launcher's own failure in the adapter's `unavailable`.
    """
    sandbox.run(greeter)
    refused_under = []
    for fault in sandbox.faults():
        task = sandbox.run(greeter, fault=fault, may_refuse=True)
        if task.returned and not task.started:
            refused_under.append(fault)
            with check.during(f"while {fault.name}"):
                sentence = f"A task that never started was reported as one that {task.outcome}."
                check.claim("ending", task.ending, "in", ["unavailable", "queued"], sentence)
    require_a_refusal(sandbox, check, refused_under)
