"""A task that starts descendants."""

from collections.abc import Sequence
from dataclasses import dataclass

from sandproof import Program

# Takes `children`, and an `ending`: "exit-N", or "never".
tree = Program("programs/tree.py")


@dataclass(frozen=True)
class Child:
    detach: bool = False  # a new session, and a double fork
    ignores_sigterm: bool = False
    holds: Sequence[str] = ()  # the inherited streams that it keeps open
