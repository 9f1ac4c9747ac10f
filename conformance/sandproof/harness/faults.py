"""Break part of a sandbox for one launch, with no help from it and no effect on any other process."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sandproof import system
from sandproof.adapter.environment import find_program
from sandproof.adapter.model import Adapter


@dataclass(frozen=True)
class Fault:
    name: str  # completes "while ..."
    surroundings: Sequence[system.Surrounding]
    # The same injection with nothing broken. A refusal counts only if a task runs normally under this.
    sham: "Fault | None" = None


def of_needs(adapter: Adapter, folder: Path) -> list[Fault]:
    """For each program in `needs`, a fault in which it fails as soon as it starts."""
    stub = folder / "failing-program"
    stub.write_text("#!/bin/sh\nexit 1\n")
    stub.chmod(0o755)
    faults = []
    for name in adapter.needs:
        path = find_program(adapter, name, must_run=False).resolve()
        if path.is_file():
            sham = Fault(f"{path.name} was intact", [system.Covered(path, path)])
            faults.append(Fault(f"{path.name} was failing", [system.Covered(path, stub)], sham))
    return faults
