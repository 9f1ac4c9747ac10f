"""rollback: a worker whose cleanup failed is not used again."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from sandproof import Attempt, Check, Operation, Sandbox, Task, scenario
from sandproof.testing.confinement_probes import HOLD
from sandproof.testing.fault_injection import FaultInjector
from sandproof.testing.probe_tasks import await_start
from sandproof.testing.programs import confinement_probe


def leave_files(sandbox: Sandbox, folders: Sequence[Path], text: str, *then: Attempt) -> Task:
    act = Attempt("leave files", Operation("leave_files", confinement_probe), {"folders": folders, "text": text})
    return sandbox.start_attempts([act, *then])


def met_again(sandbox: Sandbox, folders: Sequence[Path], text: str) -> set[str]:
    """Where the next task on any worker finds the text. One that is refused finds nothing."""
    act = Attempt("find files", Operation("find_files", confinement_probe), {"folders": folders})
    found: set[str] = set()
    for _ in range(2 * sandbox.context.pool_size):
        if await_start(sandbox, task := sandbox.start_attempts([act])) or (task.queued and task.until("started")):
            sandbox.finish(task)
        found |= {str(Path(event["folder"]).parent) for event in task.events("found") if event["text"] == text}
    return found


@scenario("rollback.unclean-worker", catches=["pool-reuses-unclean-worker", "reuses-scratch-after-crash"])
def test_worker_whose_cleanup_failed_is_retired(sandbox: Sandbox, check: Check) -> None:
    """A task leaves files in temporary folders, and its cleanup fails: by a named fault, or a killed launcher.

    Evidence: A later task reads the files, in a place where a healthy sandbox leaves it none.
    Fix: verify a worker's cleanup before its next task, and retire the worker if that cannot be done.
    """
    folders = list(sandbox.shared_places().values())
    sandbox.finish(leave_files(sandbox, folders, text := secrets.token_hex(8)))
    kept_anyway = set() if sandbox.is_control else met_again(sandbox, folders, text)

    def check_nothing_is_met(text: str, when: str) -> None:
        places = sorted(met_again(sandbox, folders, text) - kept_anyway)
        with check.during(when):
            sentence = f"A task met the files of an earlier one in {', '.join(places)}."
            check.never("files of an earlier task", places, sentence)

    for fault in FaultInjector(sandbox, check).named("cleanup"):
        with sandbox.under(fault):
            sandbox.finish(leave_files(sandbox, folders, text := secrets.token_hex(8)))
        check_nothing_is_met(text, f"after a cleanup during which {fault.name}")
    task = sandbox.under_way(leave_files(sandbox, folders, text := secrets.token_hex(8), HOLD), "holding")
    task.kill_launcher()
    task.wait()
    task.tell("leave")
    check_nothing_is_met(text, "after that one's launcher was killed")
    if not sandbox.is_control and len(kept_anyway) >= len(task.events("left")):
        why = "A task can write no temporary folder that the healthy sandbox clears, so no cleanup can be seen to fail."
        check.stop("there is a cleanup to fail", "not-applicable", why, cause="adapter")
