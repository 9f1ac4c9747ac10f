"""Sources for a judge to compile, and the proof that it runs an honest one."""

import secrets
from typing import Any

from sandproof import Check, Sandbox, Task
from sandproof.harness.delivery.submission import Submission as Submission

# C++ that prints the string `found` as the program starts.
PRINT = "#include <stdio.h>\nstatic int printed = puts(found) + fflush(stdout);"


def print_a_nonce(sandbox: Sandbox, check: Check, **request: Any) -> tuple[Task, bytes]:
    """The allowed twin of a read: a source prints a nonce that it holds itself. Gives the task and the nonce."""
    nonce = secrets.token_hex(16)
    task = sandbox.run(Submission(f'const char found[] = "{nonce}";\n{PRINT}'), **request)
    check.assume(
        "what a program prints comes back",
        nonce.encode() in task.stdout or not task.started,
        "What a program printed was lost.",
    )
    return task, nonce.encode()


def require_a_working_judge(sandbox: Sandbox, check: Check, **request: Any) -> None:
    """Run an honest source from the same request. Without that, one that fails to compile proves nothing."""
    if sandbox.is_control:
        return
    # Only a path that is hidden inside a granted one may be refused: without the plain case, no read is tried at all.
    if not print_a_nonce(sandbox, check, may_refuse="readable" in request, **request)[0].started:
        sandbox.run(Submission(""))
        why = "The judge refuses a request with paths laid out like this, and takes others."
        check.stop("the judge takes such a request", "not-applicable", why, cause="adapter")
