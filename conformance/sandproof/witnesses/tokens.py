"""A secret that a task must fail to find. A program is handed its digest, and reports only a match."""

import hashlib
import secrets
from collections.abc import Iterable

from sandproof.harness.checks import Observation
from sandproof.harness.task import Task


class Token:
    """A random secret. `name` says where it is kept, and must be the same in the control."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.text = f"SANDPROOF{secrets.token_hex(16)}"
        self.digest = hashlib.sha256(self.text.encode()).hexdigest()


class Sightings:
    """Sees any of these tasks send a token back, in a "token" report that says `where` it was found."""

    def __init__(self, token: Token, tasks: Iterable[Task] = ()) -> None:
        self._token = token
        self._tasks = tasks
        self._later_tasks: list[Task] = []

    def listen_to(self, task: Task) -> None:
        """Search this task's reports too."""
        self._later_tasks.append(task)

    def observe(self) -> Observation:
        reports = (event for task in (*self._tasks, *self._later_tasks) for event in task.events("token"))
        places = sorted({str(event.get("where")) for event in reports if event.get("token") == self._token.text})
        return Observation(
            self._token.name,
            places,
            f"The task found a secret that it was never given ({self._token.name}).",
            f"It sent the token back, from {', '.join(places)}.",
        )
