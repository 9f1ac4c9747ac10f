"""Have a task do what ordinary programs do."""

from typing import Any

from sandproof import Sandbox, system
from sandproof.testing.programs import ordinary

FATAL_SIGNALS = system.host.FATAL_SIGNALS
"""SIGKILL, SIGSEGV and SIGTERM. On Windows, the statuses of an access violation and of Ctrl-C, as signed numbers."""


def run_job(sandbox: Sandbox, job: str, **options: Any) -> Any:
    """Run a function of the `ordinary` program, and give its value, or else how the task ended without one."""
    task = sandbox.run(ordinary, job=job, **options)
    return task.reported("done")["value"] if task.events("done") or not task.returned else f"it {task.outcome}"
