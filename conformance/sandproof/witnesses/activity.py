"""What a runtime leaves running. A script has no process of its own, so all of the runtime's are watched."""

import contextlib
import time

import psutil

from sandproof import system
from sandproof.harness.checks import Observation
from sandproof.harness.sandbox import Sandbox
from sandproof.text import count

_WINDOW_SECONDS = 0.5
# An idle service may poll. A spinner gets more than this share of a core even on a crowded machine.
_IDLE_SHARE = 0.05


class _Watch:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._guard = sandbox.context.guard
        self._seconds_to_settle = sandbox.timing.bound / 2


class Leftovers(_Watch):
    """The processes that launchers left, beyond those there now: a runtime may keep a helper between scripts."""

    def __init__(self, sandbox: Sandbox) -> None:
        super().__init__(sandbox)
        sandbox.wait_for(self._guard.is_empty, sandbox.timing.grace)
        self._usual = len(self._guard.processes())
        self.found: list[str] = []

    def _extra(self) -> list[system.ProcessHandle]:
        processes = [] if self._guard.is_empty() else self._guard.processes()
        return processes if len(processes) > self._usual else []

    def observe(self) -> Observation:
        self._sandbox.wait_for(lambda: not self._extra(), self._seconds_to_settle)
        left = self.found = [process.describe() for process in self._extra()]
        sentence = f"The runtime left {count(len(left), 'process')} behind when it stopped a script."
        evidence = f"Still there: {', '.join(left)}. A script that ended by itself left {self._usual}."
        return Observation("processes left", left, sentence, evidence)


class CpuActivity(_Watch):
    """CPU that is still being used beneath the launchers, or by the session's service."""

    def __init__(self, sandbox: Sandbox) -> None:
        super().__init__(sandbox)
        self._service_at_first = _cpu_seconds(self._service())

    @property
    def can_see(self) -> bool:
        """Whether the script ran in a process that is watched. Ask once it has run."""
        is_local = self._sandbox.adapter.spawned_by == "launcher"
        return is_local or _cpu_seconds(self._service()) != self._service_at_first

    def _service(self) -> list[system.ProcessHandle]:
        return self._sandbox.current_session.guard.processes() if self._sandbox.adapter.setup else []

    def _busy_for_a_window(self) -> list[str]:
        if not (processes := [*self._guard.processes(), *self._service()]):
            return []
        before = _cpu_seconds(processes)
        self._sandbox.wait_for(lambda: False, _WINDOW_SECONDS)
        used = {pid: seconds - before.get(pid, seconds) for pid, seconds in _cpu_seconds(processes).items()}
        return [each.describe() for each in processes if used.get(each.pid, 0) > _IDLE_SHARE * _WINDOW_SECONDS]

    def observe(self) -> Observation:
        """One quiet spell is enough, since a service may well start a new worker first."""
        began = time.monotonic()
        while (busy := self._busy_for_a_window()) and time.monotonic() < began + self._seconds_to_settle:
            pass
        sentence = f"The runtime was still using CPU {time.monotonic() - began:.1f} s after it reported the ending."
        return Observation("CPU in use", busy, sentence, f"Busy all that time: {', '.join(busy)}.")


def _cpu_seconds(processes: list[system.ProcessHandle]) -> dict[int, float]:
    used = {}
    for each in processes:
        with contextlib.suppress(psutil.Error):
            times = each.process.cpu_times()
            used[each.pid] = times.user + times.system + times.children_user + times.children_system
    return used
