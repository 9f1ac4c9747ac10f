"""Faults in which a program that the sandbox needs is missing or broken."""

from collections.abc import Sequence

from sandproof import system
from sandproof.harness.faults.model import Fault
from sandproof.harness.faults.needs import Need
from sandproof.harness.places import Places


def missing(places: Places, needs: Sequence[Need]) -> list[Fault]:
    return _faults(places, needs, "missing")


def not_executable(places: Places, needs: Sequence[Need]) -> list[Fault]:
    return _replaced(places, needs, "not executable")


def failing(places: Places, needs: Sequence[Need]) -> list[Fault]:
    return _replaced(places, needs, "failing")


def crashing(places: Places, needs: Sequence[Need]) -> list[Fault]:
    return _replaced(places, needs, "crashing")


def hanging(places: Places, needs: Sequence[Need]) -> list[Fault]:
    return _replaced(places, needs, "hanging")


def _replaced(places: Places, needs: Sequence[Need], state: str) -> list[Fault]:
    return _faults(places, [need for need in needs if need.paths[0].is_file()], state)


def _faults(places: Places, needs: Sequence[Need], state: str) -> list[Fault]:
    """One for each program, then one for them all: the last resort may lie behind a sound second choice."""
    groups = [[need] for need in needs] + ([list(needs)] if len(needs) > 1 else [])
    faults = []
    for group in groups:
        paths = list(dict.fromkeys(path for need in group for path in need.paths))
        subject = " and ".join(need.name for need in group) + (" was" if len(group) == 1 else " were")
        broken, intact = (
            system.native.faults.with_programs(places, paths, state, really=each) for each in (True, False)
        )
        is_launcher = any(need.is_launcher for need in group)
        no_op_fault = Fault(f"{subject} intact", intact)
        faults.append(Fault(f"{subject} {state}", broken, no_op_fault, replaces_launcher=is_launcher))
    return faults
