"""A fault: one way in which a sandbox is broken."""

from collections.abc import Sequence
from dataclasses import dataclass

from sandproof import system
from sandproof.adapter.model import NamedFault


@dataclass(frozen=True, eq=False)
class Fault:
    name: str  # completes "while ..."
    surroundings: Sequence[system.Surrounding] = ()
    # The same injection with nothing broken. A refusal counts only if a task runs normally under this.
    sham: "Fault | None" = None
    # The adapter's own commands, which break the whole session and not one launch.
    named: NamedFault | None = None
    # What is broken is the launcher's own program, so nothing of the sandbox is left to say why.
    replaces_launcher: bool = False

    def and_also(self, other: "Fault") -> "Fault":
        sham = self.sham.and_also(other.sham) if self.sham and other.sham else None
        return Fault(f"{self.name} and {other.name}", [*self.surroundings, *other.surroundings], sham)
