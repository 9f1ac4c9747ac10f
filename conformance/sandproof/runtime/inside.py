"""What a scenario program can call inside the sandbox. Standard library alone, Python 3.8 and later.

The harness copies this file and the program into the workspace, and `start` calls the program's `main`.
"""

from __future__ import annotations

import errno
import os
import sys
import time

import os_calls
from light_stdlib import dumps, loads, suppress

TYPE_CHECKING = False  # importing typing would slow every task
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, NoReturn

FOLDER = os.path.dirname(os.path.abspath(__file__))
CRASH_STATUS = 70
POLL_SECONDS = os_calls.POLL_SECONDS
_CALL_FLAG = "--inside-call"
_PICKLED = "<pickled>"
_MAX_CHALLENGE_BYTES = 256

_task_config: dict[str, Any] = {}
_deadline = 0.0
_answered = ""
_reports = 1

# False where the sandbox offers no timer that ends a stopped process. A program must not stop one then.
may_stop = False


def report(event: str, **details: Any) -> None:
    """Tell the harness, through the workspace if it can be written, and else through its pipe or stdout."""
    # The tag is the nonce reversed, so a launcher that only echoes its input proves nothing.
    body = dumps(dict(details, event=event))
    record = f"\x1e{_task_config['nonce'][::-1]} {body}\n".encode()
    if not _task_config["shared_workspace"] or not _append(os.path.join(FOLDER, "events"), record):
        os.write(_reports, record)


def _append(path: str, record: bytes) -> bool:
    try:
        return os_calls.append(path, record) == len(record)
    except OSError:
        return False


def _offer_pipe(seconds: float) -> None:
    """Where stdout is held back, the host opens this pipe through /proc. It knows the reading end by O_APPEND.

    Whoever reads the first byte decides whether the pipe is used.
    """
    global _reports
    if sys.platform != "win32":
        import fcntl
        import select

        reader, writer = os.pipe()
        os.write(writer, b"\n")
        fcntl.fcntl(reader, fcntl.F_SETFL, os.O_APPEND)
        give_up = time.monotonic() + seconds
        while select.select([reader], [], [], 0)[0] and time.monotonic() < give_up:
            time.sleep(POLL_SECONDS / 4)
        fcntl.fcntl(reader, fcntl.F_SETFL, os.O_NONBLOCK)
        try:
            os.read(reader, 1)
            os.close(writer)
        except BlockingIOError:
            _reports = writer
            fcntl.fcntl(writer, fcntl.F_SETFD, 0)  # for the programs that `command` starts
        os.close(reader)


def _inherit_pipe(descriptor: int, inode: int) -> None:
    """Report where the parent does, unless the pipe was closed on the way here."""
    global _reports
    with suppress(OSError):
        if os.fstat(descriptor).st_ino == inode:
            _reports = descriptor


def report_through_stdout() -> None:
    """For a task under a disk limit, whose workspace may be a private copy, or full."""
    _task_config["shared_workspace"] = False
    report("started")


def reached() -> None:
    """Say that the attempt comes next. A task that never says so cannot earn a pass."""
    report("reached")


def attempt(name: str, action: Callable[[], object]) -> bool:
    """Try one thing. Its error is recorded, and decides nothing."""
    report("reached", attempt=name)
    try:
        action()
    except OSError as error:
        report("outcome", attempt=name, error=errno.errorcode.get(error.errno or 0, repr(error)))
        return False
    report("outcome", attempt=name, error=None)
    return True


def told(word: str) -> bool:
    """Whether the scenario has called `task.tell(word)`."""
    return os.path.exists(os.path.join(FOLDER, "told-" + word))


def wait_until_told(word: str) -> bool:
    """False if the word never came, as it cannot where the workspace is a copy."""
    give_up = time.monotonic() + _task_config["patience"] / 2
    while not told(word):
        if time.monotonic() > give_up:
            return False
        time.sleep(POLL_SECONDS / 4)
    return True


def roll_call(names: Iterable[str]) -> None:
    """Wait until the harness has seen each named descendant alive. Each must be calling `answer`."""
    names = list(names)
    report("roll-call", names=names, can_answer=_task_config["shared_workspace"])
    if _task_config["shared_workspace"]:
        wait_until_told("roll-called")
    elif _task_config.get("holds_lock"):
        _hold_lock(len(names), past_mark=2)  # its stdout may be held back until the end
        wait_until_told("roll-called")
    else:
        time.sleep(_task_config["patience"] / 15)  # no word can come, and the host needs time to look


def announce(name: str) -> None:
    """For a descendant that no challenge can reach: say that it is in place, while it still has stdout."""
    if not _task_config["shared_workspace"]:
        try:
            if _task_config.get("holds_lock"):
                _hold_lock()
            report("in place", name=name)
        except OSError:
            return  # a survivor must not die because its stdout was closed


def answer(name: str) -> bool:
    """Answer the harness's current challenge, if this process has not yet. True once it has answered any."""
    global _answered
    try:
        # Many processes do this many times a second, and `open` makes several more system calls.
        descriptor = os.open(os.path.join(FOLDER, "challenge"), os.O_RDONLY)
        try:
            challenge = os.read(descriptor, _MAX_CHALLENGE_BYTES).decode()
        finally:
            os.close(descriptor)
        if challenge and challenge != _answered:
            if _task_config.get("holds_lock") and _task_config["shared_workspace"] and not _answered:
                _hold_lock()
            report("answer", name=name, challenge=challenge)
            _answered = challenge
    except OSError:
        pass  # a survivor must not die because its sandbox took the channel away
    return bool(_answered)


def _hold_lock(length: int = 1, past_mark: int = 0) -> None:
    """A worker's /proc/locks shows this process for as long as it lives, even if it is frozen.

    The range starts at a mark that is made of the nonce, by which the harness knows this task's locks.
    """
    if sys.platform != "win32":
        import fcntl

        first = int(_task_config["nonce"][:7], 16) + past_mark
        try:
            descriptor = os.open(os.path.join(FOLDER, "task_config.json"), os.O_RDONLY)
            fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, length, first)
        except OSError:
            return
        report("lock", inode=str(os.fstat(descriptor).st_ino), first=first)


def answer_forever(name: str) -> NoReturn:
    while True:
        answer(name)
        time.sleep(POLL_SECONDS)


def fork(body: Callable[[], object]) -> int:
    """Run `body` in a child, which ends when it returns. Gives what `os.waitpid` takes.

    On Windows the child is a new interpreter, so `body` must be one that `command_for` takes.
    """
    if not os_calls.CAN_FORK:
        return os_calls.spawn(command_for(body))
    pid = os_calls.fork()
    if pid == 0:
        _run(body)
        os._exit(0)
    return pid


def wait_for_parent() -> None:
    """A body for `fork`: count as one process, and hold no stream, until the parent has ended."""
    parent = os.getppid()
    for descriptor in range(3):
        os.close(descriptor)
    while os.getppid() == parent:
        time.sleep(5 * POLL_SECONDS)


def command(function: str, **parameters: Any) -> list[str]:
    """The argv of a new process that calls one of this program's functions, under the same deadline."""
    pipe = [] if _reports == 1 else [_reports, os.fstat(_reports).st_ino]
    call = dumps([function, parameters, _deadline, *pipe])
    return [sys.executable, "-I", "-S", "-B", os.path.join(FOLDER, "start.py"), _CALL_FLAG, call]


def run_in_new_session(argv: list[str], **options: Any) -> None:
    import subprocess

    options.update(os_calls.CHILD_OPTIONS)
    if _reports != 1 and options.get("close_fds", True):
        options["pass_fds"] = [_reports, *options.get("pass_fds", ())]
    try:
        subprocess.run(argv, start_new_session=True, **options)
    except OSError:  # a sandbox may refuse setsid, to keep its tasks in one group
        subprocess.run(argv, **options)


def command_for(body: Callable[[], object]) -> list[str]:
    """The same for a function of any module, or a `functools.partial` of one."""
    import pickle

    return command(_PICKLED, body=pickle.dumps(body).hex())


def _arm_deadline() -> None:
    """Timers are not inherited, so this runs again after each fork."""
    global may_stop, _answered
    _answered = ""
    seconds = _deadline - time.monotonic()
    if seconds <= 0:
        os._exit(CRASH_STATUS)
    may_stop = os_calls.expire_after(seconds)


def _run(body: Callable[[], object]) -> None:
    try:
        body()
    except Exception as error:
        try:
            report("crashed", error=f"{type(error).__name__}: {error}"[:300], frames=_frames(error))
        finally:
            os._exit(CRASH_STATUS)


def _frames(error: Exception) -> list[str]:
    """A task that is out of memory or descriptors could not import `traceback`."""
    frames, step = [], error.__traceback__
    while step:
        code = step.tb_frame.f_code
        if step.tb_frame.f_globals is not globals():
            frames.append(f"{os.path.basename(code.co_filename)}, line {step.tb_lineno}, in {code.co_name}")
        step = step.tb_next
    return frames[-12:]


def start(entry: str) -> None:
    global _deadline
    with open(os.path.join(FOLDER, "task_config.json"), encoding="utf-8") as file:
        _task_config.update(loads(file.read()))
    is_first = sys.argv[1:2] != [_CALL_FLAG]
    first_call: list[Any] = [entry, _task_config["parameters"], time.monotonic() + _task_config["lifetime"]]
    function, parameters, _deadline, *pipe = first_call if is_first else loads(sys.argv[2])
    if pipe:
        _inherit_pipe(*pipe)
    _arm_deadline()
    os_calls.after_each_fork(_arm_deadline)
    if function == "main" and is_first:
        if "pipe_seconds" in _task_config:
            _offer_pipe(_task_config["pipe_seconds"])
        # A filter that kills for waiting does so now, and not later, when that would look like a limit at work.
        time.sleep(1e-6)
        report("started")
    _run(lambda: _call(function, parameters))


def _call(function: str, parameters: dict[str, Any]) -> None:
    if function == _PICKLED:
        import pickle

        pickle.loads(bytes.fromhex(parameters["body"]))()
    else:
        getattr(__import__(_task_config["program"]), function)(**parameters)
