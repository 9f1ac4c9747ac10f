"""The adapter's commands for one task: to launch it, to follow it while it is queued, and to cancel it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sandproof import system
from sandproof.adapter import template
from sandproof.adapter.environment import launcher_environment
from sandproof.adapter.model import Command
from sandproof.harness.context import RunContext
from sandproof.harness.session import Session
from sandproof.protocol import Request


@dataclass(frozen=True)
class Launch:
    context: RunContext
    session: Session
    request: Request
    request_file: Path
    variables: Mapping[str, str]
    stdin: bytes
    inherit: Mapping[int, int] | None
    launch_setup: Sequence[system.LaunchSetup]

    def begin(self) -> system.Launcher:
        command: Command = ["{command}"] if self.context.is_control else self.context.adapter.command
        return self._spawn(command, stdin=self.stdin, inherit=self.inherit, launch_setup=self.launch_setup)

    def poll(self) -> system.Launcher:
        """Stands in for the launcher, so it meets the same fault and is given the same input."""
        Path(self.request.result).unlink(missing_ok=True)
        return self._spawn(self.context.adapter.poll, stdin=self.stdin, launch_setup=self.launch_setup)

    def cancel(self, launcher: system.Launcher) -> None:
        how = "SIGTERM" if self.context.is_control else self.context.adapter.cancel
        if isinstance(how, str):
            self.context.guard.send_signal(launcher, how)
        else:
            self._spawn(how)

    def _spawn(self, command: Command, **options: Any) -> system.Launcher:
        adapter = self.context.adapter
        environment = {**launcher_environment(adapter), **self.variables, **self.request.env}
        if self.context.is_control:
            environment = {name: value for name, value in environment.items() if name not in adapter.env}
        argv = template.expand(
            command, adapter.folder, self.request, str(self.request_file), workspace_inside=adapter.workspace_inside
        )
        return self.context.guard.spawn(argv, environment, Path(self.request.workspace), **options)
