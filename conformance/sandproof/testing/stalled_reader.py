"""A caller that stops reading a launcher's streams, while the task fills them."""

from collections.abc import Callable
from typing import Any

from sandproof import Sandbox, Task, system
from sandproof.testing.limits import MIB, reports_use_stdout

_PAST_A_BUFFER = 40 * MIB


def filling(sandbox: Sandbox, most: int = MIB) -> dict[str, Any]:
    """The parameter `fills` of a program: the streams, and for each far more than a pipe holds."""
    streams = [2] if reports_use_stdout(sandbox) else [1, 2]
    return {"streams": streams, "size": min(most, (sandbox.fixed_limits.output_bytes or 2 * most) // 2)}


def past_a_buffer(sandbox: Sandbox, method: str) -> dict[str, dict[str, Any]]:
    """A variant that also fills a launcher's own buffer. A cap on output may end it, so it can only show a breach."""
    fills = filling(sandbox, _PAST_A_BUFFER)
    variant = {"method": method, "fills": fills}
    return {"while the caller was not reading a long output": variant} if fills["size"] > MIB else {}


def stall_reader(sandbox: Sandbox, task: Task, seconds: float) -> Callable[[], None]:
    """Read none of the streams that the task fills until it has gone, or for this long after it has got going.

    Gives a check to call once the task has ended, which allows no pass if it may have outlasted the stall.
    """
    seen: list[system.ProcessHandle] = []
    has_looked = ran_out = False

    def is_over() -> bool:
        nonlocal has_looked, ran_out
        if (reached := task.events("reached")) and not (has_looked or task.returned):
            seen[:], has_looked = task.processes(), True
        if task.returned or task.events("stayed", "kept") or (seen and not any(each.alive for each in seen)):
            return True
        ran_out = task.elapsed > (reached[0]["seen_after"] + seconds if reached else sandbox.timing.patience)
        if ran_out and seen:
            _allow_no_pass(task)
        return ran_out

    def check_unseen_ending() -> None:
        if not ran_out or seen:
            return
        # A starved spinner has yet to reach its limit. Its reports may have been held up, so its own clock tells.
        if any(each["age"] > seconds / 2 for each in task.events("spinning")):
            _allow_no_pass(task)
        # A launcher that was blocked may have dropped every later report, and with them the sign of an overrun.
        task.check.assume(
            "the task was heard with its streams full",
            task.events("filled") or not reports_use_stdout(sandbox),
            "No report came from the task once its streams were full, so its silence does not show that it had ended.",
            fix="go on reading the task's stdout while its stderr waits, and drain it after a kill.",
        )

    task.stop_reading(filling(sandbox)["streams"], until=is_over)
    return check_unseen_ending


def _allow_no_pass(task: Task) -> None:
    why = "The task was still running when its output was read again, so that may be what let it be stopped."
    task.check.assume("the reader was stalled to the end", False, why, fix="pass --slow.")
