"""Faults in which a program that the sandbox needs is missing or broken."""

from collections.abc import Sequence
from functools import partial

from sandproof import system
from sandproof.harness.places import Places
from sandproof.system.interface import Fault, Need


def missing(places: Places, needs: Sequence[Need]) -> list[Fault]:
    return _faults(places, needs, "missing")


def _replaced(places: Places, needs: Sequence[Need], state: str) -> list[Fault]:
    return _faults(places, [need for need in needs if need.paths[0].is_file()], state)


not_executable = partial(_replaced, state="not executable")
failing = partial(_replaced, state="failing")
crashing = partial(_replaced, state="crashing")
hanging = partial(_replaced, state="hanging")


def _faults(places: Places, needs: Sequence[Need], state: str) -> list[Fault]:
    """One for each program, then one for them all: the last resort may lie behind a sound second choice."""
    groups = [[need] for need in needs] + ([list(needs)] if len(needs) > 1 else [])
    faults, seconds = [], int(places.context.timing.lifetime)
    for group in groups:
        paths = list(dict.fromkeys(path for need in group for path in need.paths))
        subject = " and ".join(need.name for need in group) + (" was" if len(group) == 1 else " were")
        broken, intact = (
            system.native.faults.with_programs(places, paths, state, seconds, no_op=each) for each in (False, True)
        )
        is_launcher = any(need.is_launcher for need in group)
        no_op_fault = Fault(f"{subject} intact", intact)
        faults.append(Fault(f"{subject} {state}", broken, no_op_fault, replaces_launcher=is_launcher))
    return faults
