"""Find out whether a running task can be talked to, and whether its worker has the harness's surroundings."""

import dataclasses
import secrets

from msgspec.structs import replace

from sandproof import bundled, system
from sandproof.harness.checks import Check
from sandproof.harness.context import RunContext
from sandproof.harness.delivery.python import Program
from sandproof.harness.delivery.worker_files import WorkerFiles
from sandproof.harness.sandbox import Sandbox
from sandproof.harness.task import Task
from sandproof.protocol import Mode
from sandproof.receipt.model import Preflight
from sandproof.text import inert

_WAITER = Program(*(bundled.PROGRAMS / name for name in ("tree.py", "behaviours.py", "exit_modes.py")))


def start_waiting(sandbox: Sandbox, mode: Mode = "workspace-write") -> Task:
    """A task that ends only when it is told "end"."""
    return sandbox.start(_WAITER, children=[], ending="when-told", mode=mode)


def measure(context: RunContext, found: Preflight) -> None:
    """For a sandbox whose tasks were not seen to have the host's own workspace folder."""
    hopeful = replace(found, shared_workspace=not context.adapter.get, put_and_get=bool(context.adapter.get))
    with Sandbox(dataclasses.replace(context, preflight=hopeful), Check(is_control=False)) as sandbox:
        _follow(sandbox, start_waiting(sandbox), found)


def _follow(sandbox: Sandbox, task: Task, found: Preflight) -> None:
    timing, worker_files = sandbox.timing, task.worker_files
    may_be_live = bool(worker_files) or (found.copied_back and sandbox.adapter.workspace == "shared")
    sandbox.wait_for(
        lambda: task.events("reached") or task.returned or (not may_be_live and task.processes()),
        timing.patience if worker_files else timing.bound,
    )
    seen = {each.pid for each in task.processes()}
    was_heard = may_be_live and bool(task.events("reached")) and not task.returned
    if seen:
        is_beneath_launcher = seen <= {each.pid for each in sandbox.context.guard.processes()}
        is_here = is_beneath_launcher or (worker_files and was_heard and _has_our_surroundings(sandbox, worker_files))
    found.worker = "unseen" if not seen else "here" if is_here else "apart"

    task.tell("end")
    is_live = was_heard and task.wait(timing.bound) and task.succeeded
    if worker_files:
        found.put_and_get = is_live
        silence = "What `put` sent did not reach the task." if was_heard else "`get` did not give the task's reports."
        found.channel_problem = "" if is_live else inert(f"{silence} {worker_files.problem}".strip())
    elif is_live:
        found.shared_workspace, found.copied_back, found.worker = True, False, "here"
    if not task.returned:
        task.cancel()
        task.wait(timing.bound)


def _has_our_surroundings(sandbox: Sandbox, worker_files: WorkerFiles) -> bool:
    """The worker can read a file of the run's, and has the network namespace in which the run holds a socket."""
    token = secrets.token_hex(16).encode()
    if (
        system.PLATFORM != "linux"
        or worker_files.get(str(sandbox.make_file(sandbox.outside() / "file", token))) != token
    ):
        return False
    with system.linux.ipc_objects.abstract_socket(b"sandproof-" + token):
        return token in (worker_files.get("/proc/net/unix") or b"")
