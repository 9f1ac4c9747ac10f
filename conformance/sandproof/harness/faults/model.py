"""A fault: one way in which a sandbox is broken."""

from collections.abc import Sequence
from dataclasses import dataclass

from sandproof import system
from sandproof.adapter.model import NamedFault


@dataclass(frozen=True, eq=False)
class Fault:
    name: str  # completes "while ..."
    launch_setup: Sequence[system.LaunchSetup] = ()
    # The same injection with nothing broken. A refusal counts only if a task runs normally under this.
    no_op_fault: "Fault | None" = None
    # The adapter's own commands, which break the whole session and not one launch.
    named: NamedFault | None = None
    # What is broken is the launcher's own program, so nothing of the sandbox is left to say why.
    replaces_launcher: bool = False

    def and_also(self, other: "Fault") -> "Fault":
        no_op_fault = self.no_op_fault.and_also(other.no_op_fault) if self.no_op_fault and other.no_op_fault else None
        return Fault(f"{self.name} and {other.name}", [*self.launch_setup, *other.launch_setup], no_op_fault)
