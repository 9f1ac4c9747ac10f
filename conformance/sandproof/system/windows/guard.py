"""Start launchers under the guard, and carry their streams.

The guard is two nested Jobs. The inner one allows breakaway, so that a request to break away fares as it would
with no guard. Whatever leaves it, or leaves a sandbox's Job, lands in the outer one, which nothing can leave.
Only this process holds the outer Job, so the kernel sweeps it if the worker dies, and never when a launcher does.
"""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sandproof.errors import HostError
from sandproof.system.interface import Capture, Launcher, LaunchSetup, Overdue
from sandproof.system.windows import api, pipes, spawning
from sandproof.system.windows.jobs import Job
from sandproof.system.windows.processes import ProcessHandle

_CANNOT_START = 127
_SWEEP_SECONDS = 10
_MOST_DESCRIBED = 300
# Each look costs several system calls for every task, and a launch takes ten times as long as this.
_SHORTEST_PAUSE = 0.02


class Guard:
    def __init__(self, scratch: Path) -> None:
        self._job = Job(api.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
        self._running: dict[Launcher, ProcessHandle] = {}
        self._readers: dict[api.Handle, Capture] = {}
        self._due = (math.inf, 0.0)  # when, and after how long

    def spawn(
        self,
        argv: Sequence[str],
        environment: dict[str, str],
        folder: Path,
        *,
        stdin: bytes = b"",
        inherit: Mapping[int, int] | None = None,
        launch_setup: Sequence[LaunchSetup] = (),
    ) -> Launcher:
        """A handle keeps its value when it is inherited, so `inherit` maps each one to itself."""
        for step in launch_setup:
            environment = step.vary(environment)
        launcher, lenient = Launcher(), Job(api.JOB_OBJECT_LIMIT_BREAKAWAY_OK)
        (input_end, feed), (out, out_end), (err, err_end) = (pipes.pipe() for _ in range(3))
        self._readers |= {out: launcher.stdout, err: launcher.stderr}
        handles = [input_end, out_end, err_end, *(inherit or {}).values()]
        with input_end, out_end, err_end:
            try:
                process, thread = spawning.create_suspended(
                    argv, environment, folder, handles, [self._job.handle, lenient.handle]
                )
            except OSError as error:
                launcher.stderr.add(f"cannot start {argv[0]}: {error.strerror}\n".encode(errors="replace"))
                launcher.status = _CANNOT_START
                return launcher
        try:
            for step in launch_setup:
                step.enter(process)
        except OSError as error:
            raise HostError(f"This host would not let the launch be set up ({error}).") from None
        api.ResumeThread(thread)
        pipes.feed(feed, stdin)
        launcher.pid, self._running[launcher] = process.pid, process
        return launcher

    def pump(self, seconds: float) -> None:
        """Move the streams of every launcher. If none had anything to give, wait this long and look again."""
        if time.monotonic() > self._due[0]:
            allowed, self._due = self._due[1], (math.inf, 0.0)
            raise Overdue(f"The scenario ran past its outer deadline of {allowed:.0f} s.")
        if not self._move() and seconds:
            time.sleep(max(seconds, _SHORTEST_PAUSE))
            self._move()

    def _move(self) -> bool:
        # The status is read first, so that what was written before the exit is read in the same pump.
        for launcher, process in list(self._running.items()):
            if (status := process.status) is not None:
                launcher.status = status
                del self._running[launcher]
        moved = False
        for source, capture in list(self._readers.items()):
            if not capture.is_stalled and (data := pipes.read_waiting(source)) is not None:
                moved = True
                capture.add(data)
                if not data:
                    del self._readers[source]
        return moved

    def send_signal(self, launcher: Launcher, name: str) -> None:
        """Windows has no signal for one process: a console event would reach its whole group."""
        self.kill(launcher)

    def kill(self, launcher: Launcher) -> None:
        if process := self._running.get(launcher):
            process.kill()

    def is_empty(self) -> bool:
        return not self._job.pids()

    def processes(self) -> list[ProcessHandle]:
        return self._job.members()

    def sweep(self) -> list[str]:
        left = self.processes()
        killed = [process.describe() for process in left[:_MOST_DESCRIBED]]
        give_up = time.monotonic() + _SWEEP_SECONDS
        while (not self.is_empty() or any(process.alive for process in left)) and time.monotonic() < give_up:
            self._job.terminate()
            time.sleep(0.002)
        self._running.clear()
        self._readers.clear()
        return killed

    @contextlib.contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        """Raise Overdue from `pump`, which every wait calls. An inner deadline pauses the outer one."""
        (outer, allowed), started = self._due, time.monotonic()
        self._due = (started + seconds, seconds)
        try:
            yield
        finally:
            self._due = (outer + time.monotonic() - started, allowed)

    def close(self) -> None:
        self.sweep()


def await_guards(scratch: Path) -> None:
    """There is nothing to wait for: a guard is swept by its worker, or by the kernel as the worker ends."""
