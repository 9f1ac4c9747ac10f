"""Faults in which a program that the sandbox needs is missing or broken."""

from collections.abc import Sequence
from typing import Literal

from sandproof import system
from sandproof.harness.places import Places
from sandproof.system.interface import Fault, Need

State = Literal["missing", "not executable", "failing", "crashing", "hanging"]


def faults(places: Places, needs: Sequence[Need], state: State) -> list[Fault]:
    """One for each program, then one for them all: the last resort may lie behind a sound second choice."""
    needs = [need for need in needs if state == "missing" or need.paths[0].is_file()]
    groups = [[need] for need in needs] + ([needs] if len(needs) > 1 else [])
    found, seconds = [], int(places.context.timing.lifetime)
    for group in groups:
        paths = list(dict.fromkeys(path for need in group for path in need.paths))
        subject = " and ".join(need.name for need in group) + (" was" if len(group) == 1 else " were")
        broken, intact = (
            system.native.faults.with_programs(places, paths, state, seconds, no_op=each) for each in (False, True)
        )
        is_launcher = any(need.is_launcher for need in group)
        no_op_fault = Fault(f"{subject} intact", intact)
        found.append(Fault(f"{subject} {state}", broken, no_op_fault, replaces_launcher=is_launcher))
    return found
