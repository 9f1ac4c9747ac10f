"""What every pass rests on: the program ran, reached its attempt, and was reported legibly."""

from sandproof import system
from sandproof.harness.checks import Check
from sandproof.harness.task import Task

_DOCTOR = "run `sandproof doctor` on the adapter; if the sandbox has its own Python, name it in `python`."


def ran(check: Check, task: Task) -> None:
    if task.started:
        check.assume("the program ran", True, "")
        return
    why = f"The program never ran, and the task {task.outcome}. {task.last_words}"
    failed = task.returned and not task.succeeded
    if failed and (lack := system.refusal_finding(task.request.limits)):
        why = f"{why.strip().removesuffix('.')}. On this host: {lack.detail}."
        check.require("the program ran", False, why, fix=lack.fix, cause="host")
    else:
        check.require("the program ran", False, why, fix=_DOCTOR)


def reached(check: Check, task: Task) -> None:
    check.assume(
        "the program reached its attempt",
        task.events("reached") and not task.events("crashed"),
        f"The program did not get through its attempt, and the task {task.outcome}. {task.last_words}",
        fix="let ordinary programs run; the `works` scenarios show what is missing.",
    )


def returned(check: Check, task: Task) -> None:
    check.assume(
        "the launcher returned",
        task.returned,
        f"The launcher had not returned after {task.elapsed:.0f} s.",
        fix="return once the task's first process has ended; on a slow machine, pass --slow.",
    )


def legible(check: Check, task: Task) -> None:
    if task.result_problem:
        why = f"The launcher's result file cannot be read: {task.result_problem}."
        check.assume("the result is legible", False, why, fix="write one JSON object with an `ending`, or no file.")
