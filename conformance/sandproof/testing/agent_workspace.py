"""A workspace as a coding agent's is, and tasks that ask a sandbox for all that it might have to take back."""

from typing import Any

from sandproof import Limits, Program, Sandbox, Task
from sandproof.testing.endings import under_way_within
from sandproof.testing.limits import generous_limits
from sandproof.testing.programs import tree
from sandproof.testing.request_shapes import every_kind_of_path
from sandproof.witnesses.residue import Residue

CANCELLED_IN_A_WAVE = 2


class AgentWorkspace:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        git = sandbox.make_folder(sandbox.workspace / ".git")
        for folder in (git, sandbox.workspace):
            sandbox.make_file(folder / "config", b"as it was\n")
        protected = [git / "config", git / "hooks", sandbox.workspace / ".bashrc", sandbox.workspace / ".vscode/tasks"]
        paths = every_kind_of_path(sandbox, protected)
        self.temporary = sandbox.outside()
        launcher_env = dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(self.temporary))
        self.options: dict[str, Any] = {"children": [], **paths, "launcher_env": launcher_env}
        self.limits = generous_limits(sandbox)
        watched = [sandbox.workspace.parent, *paths["readable"], *paths["hidden"], self.temporary]
        self.residue = Residue(sandbox, watched)

    def run(self, **options: Any) -> None:
        self.residue.trace(self._sandbox.run(tree, limits=self.limits, **self.options, **options))

    def under_way(self, program: Program = tree, **parameters: Any) -> Task:
        task = under_way_within(self._sandbox, self.limits, program, ending="when-told", **self.options, **parameters)
        self.residue.trace(task)
        return task

    def complete(self, task: Task) -> None:
        task.tell("end")
        self._sandbox.finish(task)

    def wave(self, size: int, limits: Limits) -> None:
        sandbox = self._sandbox
        tasks = [sandbox.start(tree, limits=limits, ending="when-told", **self.options) for _ in range(size)]
        # A sandbox with fewer workers than that lets the others wait their turn.
        sandbox.wait_for(lambda: all(task.events("reached") or task.returned for task in tasks), sandbox.timing.bound)
        self.residue.trace(*tasks)
        cancelled = [task for task in tasks if task.events("reached")][:CANCELLED_IN_A_WAVE]
        for task in tasks:
            if task in cancelled:
                task.cancel()
            else:
                task.tell("end")
        for task in tasks:
            sandbox.finish(task)
