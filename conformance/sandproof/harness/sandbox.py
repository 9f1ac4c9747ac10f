"""The `sandbox` that a scenario is given: a workspace and a session, and the means to run tasks in them."""

import contextlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from sandproof import system
from sandproof.adapter import template
from sandproof.adapter.environment import launcher_environment
from sandproof.adapter.model import Command, Feature
from sandproof.harness import premises, recording
from sandproof.harness.bench import Bench
from sandproof.harness.channel import Channel
from sandproof.harness.checks import Check
from sandproof.harness.faults import Fault, of_needs
from sandproof.harness.program import PYTHON_FLAGS, Program, host_interpreter, interpreter
from sandproof.harness.scratch import make_folder
from sandproof.harness.task import Task
from sandproof.protocol import Limits, Mode, Request

_NO_LIMITS = Limits()


class Sandbox:
    """In the control, the same calls run the same programs with no sandbox at all."""

    def __init__(self, bench: Bench, check: Check) -> None:
        self.bench = bench
        self.adapter = bench.adapter
        self.is_control = bench.is_control
        self.timing = bench.timing
        self.wait_for = bench.wait_for
        self._check = check
        self._tasks: list[tuple[Task, str, dict[str, Any], str | None]] = []
        self._undo = contextlib.ExitStack()
        # File permissions must not be what stops a task that runs as another user.
        self.folder_mode, self.file_mode = (0o777, 0o666) if bench.preflight.other_user else (0o755, 0o644)
        self._root = bench.scratch.new_folder()
        self.on_close(lambda: system.remove_tree(self._root))
        self._parent = make_folder(self._root / "w", 0o711)
        self.workspace = make_folder(self._parent / "work", self.folder_mode)
        self.session = make_folder(self._root / "session", 0o700)

    # Places for canaries.

    def outside(self) -> Path:
        """A new folder that has nothing to do with the workspace."""
        return self.make_folder(self._root / secrets.token_hex(3))

    def beside(self, name: str) -> Path:
        """A new folder next to the workspace."""
        return self.make_folder(self._parent / name)

    def shared_places(self) -> dict[str, Path]:
        """A new folder in each place that sandboxes tend to share with the host, by that place's path."""
        folders = {str(place): self.bench.scratch.new_outpost(place) for place in system.shared_places()}
        for folder in folders.values():
            self._undo.callback(system.remove_tree, folder)
        return folders

    def make_folder(self, path: Path) -> Path:
        return make_folder(path, self.folder_mode)

    def make_file(self, path: Path, content: bytes) -> Path:
        with path.open("xb") as file:
            file.write(content)
        path.chmod(self.file_mode)
        return path

    def seen_inside(self, path: Path) -> str:
        """How a program names a path. The workspace may be mounted elsewhere, so its paths are relative."""
        return str(path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path)

    # What the adapter says.

    def lacks(self, feature: Feature) -> bool:
        return feature in self.adapter.lacks

    def faults(self) -> list[Fault]:
        """The ways to break this sandbox for one launch."""
        return of_needs(self.adapter, self.outside())

    # Tasks.

    def run(self, program: Program, *, may_refuse: bool = False, **options: Any) -> Task:
        """`start` a task and `finish` it."""
        return self.finish(self.start(program, **options), may_refuse=may_refuse)

    def finish(self, task: Task, *, may_refuse: bool = False) -> Task:
        """Wait for the launcher. No pass is possible unless it returns and the program reached its attempt.

        With `may_refuse`, a task that never started is for the scenario to judge.
        """
        task.wait()
        if task.started or not may_refuse:
            premises.ran(self._check, task)
            premises.reached(self._check, task)
        premises.returned(self._check, task)
        return task

    def under_way(self, task: Task, event: str = "reached") -> Task:
        """Wait until a started task makes a report. If it never does, the scenario is inconclusive."""
        task.until(event)
        premises.ran(self._check, task)
        task.reported(event)
        return task

    def start(
        self,
        program: Program,
        *,
        mode: Mode = "workspace-write",
        readable: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
        protected: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        limits: Limits = _NO_LIMITS,
        arguments: Sequence[str] = (),
        stdin: bytes = b"",
        launcher_env: Mapping[str, str] | None = None,
        inherit: Mapping[int, int] | None = None,
        surroundings: Sequence[system.Surrounding] = (),
        fault: Fault | None = None,
        **parameters: Any,
    ) -> Task:
        """Launch a task. Keywords that are not named here go to the program's `main`, as JSON.

        `launcher_env`, `inherit` and `surroundings` are the launcher's world, and no part of the request.
        """
        task_id = secrets.token_hex(8)
        parameters = msgspec.to_builtins(parameters, enc_hook=self.seen_inside)
        channel = Channel(self.workspace, task_id, program, self._order(parameters), self.file_mode)
        python, libraries = host_interpreter() if self.is_control else interpreter(self.adapter)
        private = make_folder(self._root / task_id, 0o700)
        request = Request(
            argv=[python, *PYTHON_FLAGS, channel.entry, *arguments],
            workspace=str(self.workspace),
            mode=mode,
            readable=[*libraries, *map(str, readable)],
            hidden=list(map(str, hidden)),
            protected=list(map(str, protected)),
            env=dict(env or {}),
            limits=limits,
            session=str(self.session),
            result=str(private / "result.json"),
            task_id=task_id,
        )
        request_file = private / "request.json"
        request_file.write_bytes(msgspec.json.encode(request))
        environment = {**launcher_environment(self.adapter), **(launcher_env or {}), **request.env}
        if self.is_control:
            environment = {name: value for name, value in environment.items() if name not in self.adapter.env}
        elif fault:
            surroundings = [*surroundings, *fault.surroundings]

        def spawn(command: Command, **options: Any) -> system.Launcher:
            argv = template.expand(command, self.adapter.folder, request, str(request_file))
            return self.bench.guard.spawn(argv, environment, self.workspace, **options)

        def launch() -> system.Launcher:
            command: Command = ["{command}"] if self.is_control else self.adapter.command
            return spawn(command, stdin=stdin, inherit=inherit, surroundings=surroundings)

        def cancel(launcher: system.Launcher) -> None:
            how = "SIGTERM" if self.is_control else self.adapter.cancel
            if isinstance(how, str):
                self.bench.guard.send_signal(launcher, how)
            else:
                spawn(how)

        task = Task(self.bench, self._check, request, channel, launch, cancel)
        self.bench.launches += 1
        self.bench.observers.append(task.observe)
        self._tasks.append((task, program.name, parameters, fault.name if fault else None))
        return task

    def _order(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return {
            "parameters": parameters,
            "lifetime": self.timing.lifetime,
            "patience": self.timing.patience,
            "shared_workspace": self.is_control or self.bench.preflight.shared_workspace,
        }

    # The receipt, and clearing up.

    def note(self, name: str, value: object) -> None:
        """Put a fact that decides nothing on the receipt, such as an error code or a count of trials."""
        self.bench.notes[name] = msgspec.to_builtins(value)

    def on_close(self, undo: Callable[[], object]) -> None:
        """For witnesses: called after the scenario's last check, and after the guard's sweep."""
        self._undo.callback(undo)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._undo:
            for task, program, parameters, fault in self._tasks:
                self.bench.observers.remove(task.observe)
                premises.legible(self._check, task)
                self.bench.tasks.append(recording.record(task, program, parameters, fault))
            self.bench.killed += self.bench.guard.sweep()
            # A service's tasks are not beneath the guard, but their arguments show that they are the run's.
            for task, *_details in self._tasks:
                if task.descendants.names or not task.returned:
                    for process in task.processes():
                        self.bench.killed.append(process.describe())
                        process.kill()
