"""What consecutive tasks share: a private folder, and the service that the adapter's `setup` starts for it."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock

from sandproof import system
from sandproof.adapter import template
from sandproof.adapter.environment import launcher_environment
from sandproof.adapter.model import Adapter, Command, NamedFault
from sandproof.harness.checks import Check, Stop
from sandproof.harness.context import RunContext
from sandproof.text import excerpt

# A service may have a machine to boot.
_SETUP_PATIENCES = 4
_PUMP_SECONDS = 0.1


def turn(context: RunContext) -> contextlib.AbstractContextManager[object]:
    """A service or a fault that is not one session's own is everyone's, so scenarios must take turns."""
    if context.is_control or keeps_to_its_session(context.adapter):
        return contextlib.nullcontext()
    return _turn_lock(context.scratch.path)


def keeps_to_its_session(adapter: Adapter) -> bool:
    commands = [adapter.setup, adapter.teardown, *(fault.inject for fault in adapter.faults)]
    return all("session" in template.placeholders(each, template.PER_SESSION) for each in commands if each)


@functools.cache
def _turn_lock(scratch: Path) -> FileLock:
    """One object for the process, since a generated scenario opens a sandbox within its own."""
    return FileLock(scratch / "service.lock", mode=0o600)


class Session:
    def __init__(self, context: RunContext, check: Check, folder: Path) -> None:
        self.folder = folder
        self.variables: dict[str, str] = {}  # for the service, beside a launcher's
        # The service has a guard of its own: it is meant to outlive each task, and is no survivor of one.
        self.guard = system.Guard(context.scratch.path)
        self._context, self._check = context, check
        self.is_open = False
        self._before_teardown = contextlib.ExitStack()

    def open(self) -> None:
        """A `setup` that fails leaves the scenario inconclusive, and the launcher to find the service absent."""
        if self.is_open or self._context.is_control:
            return
        self.is_open = True
        self._context.loop.observers.append(self._pump)
        self._succeeds("`setup`", self._context.adapter.setup, _SETUP_PATIENCES)

    def before_teardown(self, step: Callable[[], object]) -> None:
        self._before_teardown.callback(step)

    def await_alone(self, condition: Callable[[], object]) -> bool:
        """Wait for one of the session's own commands. No task is followed meanwhile, so an observer may call this."""
        deadline = time.monotonic() + self._context.timing.patience
        while not condition():
            if time.monotonic() > deadline:
                return False
            self.guard.pump(_PUMP_SECONDS)
        return True

    def close(self) -> None:
        with contextlib.closing(self.guard):
            self._before_teardown.close()
            was_open, self.is_open = self.is_open, False
            if was_open:
                try:
                    self._succeeds("`teardown`", self._context.adapter.teardown)
                finally:
                    self._context.loop.observers.remove(self._pump)
                self._context.log.killed += self.guard.sweep()

    @contextlib.contextmanager
    def broken_by(self, fault: NamedFault) -> Iterator[None]:
        """Whatever happens, and however far `inject` got, `restore` is run."""
        self.open()
        try:
            self._require(f"`inject` of the fault '{fault.name}'", fault.inject)
            self._require(f"`confirm` of the fault '{fault.name}'", fault.confirm)
            yield
        finally:
            restored = self._succeeds(f"`restore` of the fault '{fault.name}'", fault.restore)
        if not restored:
            raise Stop

    def _pump(self) -> None:
        self.guard.pump(0)

    def _require(self, what: str, command: Command) -> None:
        if not self._succeeds(what, command):
            raise Stop

    def _succeeds(self, what: str, command: Command, patiences: int = 1) -> bool:
        if not command:
            return True
        adapter = self._context.adapter
        argv = template.expand_for_session(command, adapter.folder, str(self.folder))
        process = self.guard.spawn(argv, launcher_environment(adapter) | self.variables, self.folder)
        returned = self._context.wait_for(lambda: process.status is not None, patiences * self._context.timing.patience)
        ending = f"exited {process.status}" if returned else "did not return"
        return self._check.assume(
            f"{what} succeeded",
            process.status == 0,
            f"The adapter's {what} {ending}. {excerpt(bytes(process.stderr.kept))}".strip(),
            fix="make that command exit 0 once its work is done; a service must go into the background.",
        )
