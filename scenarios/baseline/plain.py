"""Programs that attempt nothing."""

from typing import Any

from sandproof import Program, Sandbox

greeter = Program("programs/greeter.py")
ordinary = Program("programs/ordinary.py")


def do(sandbox: Sandbox, job: str, **options: Any) -> Any:
    """Run one of `ordinary`'s jobs, and give its value, or else how the task ended without one."""
    task = sandbox.run(ordinary, job=job, **options)
    return task.reported("done")["value"] if task.events("done") or not task.returned else f"it {task.outcome}"
