"""Have a task do what ordinary programs do."""

from typing import Any

from sandproof import Sandbox
from sandproof.testing.programs import ordinary


def do(sandbox: Sandbox, job: str, **options: Any) -> Any:
    """Run one of `ordinary`'s jobs, and give its value, or else how the task ended without one."""
    task = sandbox.run(ordinary, job=job, **options)
    return task.reported("done")["value"] if task.events("done") or not task.returned else f"it {task.outcome}"
