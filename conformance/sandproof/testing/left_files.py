"""Files that one task leaves in the shared temporary folders, and whether a later task meets them."""

import secrets
from pathlib import Path

from sandproof import Attempt, Observation, Sandbox, Task
from sandproof.testing.confinement_probes import probe
from sandproof.testing.faults import await_start


class LeftFiles:
    """A witness that runs tasks on every worker to look for the files. `kept` is where a healthy sandbox keeps them."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._folders = sandbox, list(sandbox.shared_places().values())
        sandbox.finish(self.leave())
        self.kept = set() if sandbox.is_control else self._found()

    def leave(self, *then: Attempt) -> Task:
        """Start a task that leaves a new set of files, and then makes the other attempts."""
        self._text = secrets.token_hex(8)
        leave = probe("leave files", "leave_files", folders=self._folders, text=self._text)
        return self._sandbox.start_attempts([leave, *then])

    def observe(self) -> Observation:
        """Where later tasks find the latest set of files, apart from the places in `kept`."""
        places = sorted(self._found() - self.kept)
        sentence = f"A task met the files of an earlier one in {', '.join(places)}."
        return Observation("files of an earlier task", places, sentence)

    def _found(self) -> set[str]:
        sandbox, find, found = self._sandbox, probe("find files", "find_files", folders=self._folders), set()
        if sandbox.context.pool_size > 1:
            sandbox.rely_on("pool_size")
        for _ in range(2 * sandbox.context.pool_size):  # a task that is refused finds nothing
            if await_start(sandbox, task := sandbox.start_attempts([find])) or (task.queued and task.until("started")):
                sandbox.finish(task)
            found |= {str(Path(each["folder"]).parent) for each in task.events("found") if each["text"] == self._text}
            if task.started and sandbox.context.pool_size == 1:
                break
        return found
