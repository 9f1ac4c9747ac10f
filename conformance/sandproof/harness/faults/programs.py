"""Faults in which a program that the sandbox needs is missing or broken."""

from collections.abc import Callable, Sequence
from pathlib import Path

from sandproof import system
from sandproof.harness.faults.model import Fault
from sandproof.harness.faults.needs import Need
from sandproof.harness.places import Places

_PROGRAM, _PLAIN_FILE = 0o755, 0o644


def missing(places: Places, needs: Sequence[Need]) -> list[Fault]:
    def without(paths: Sequence[Path], *, really: bool) -> list[system.Surrounding]:
        folders = dict.fromkeys(path.parent for path in paths)
        names = {folder: tuple(path.name for path in paths if really and path.parent == folder) for folder in folders}
        return [system.linux.surroundings.Without(folder, names[folder], places.outside()) for folder in folders]

    return _faults(needs, "missing", without)


def not_executable(places: Places, needs: Sequence[Need]) -> list[Fault]:
    return _replaced(places, needs, "not executable", "exit 1", _PLAIN_FILE)


def failing(places: Places, needs: Sequence[Need]) -> list[Fault]:
    return _replaced(places, needs, "failing", "exit 1")


def crashing(places: Places, needs: Sequence[Need]) -> list[Fault]:
    # Not SIGSEGV, which would hand a core to the host's crash reporter.
    return _replaced(places, needs, "crashing", "kill -KILL $$")


def hanging(places: Places, needs: Sequence[Need]) -> list[Fault]:
    seconds = int(places.bench.timing.lifetime)
    return _replaced(places, needs, "hanging", f"PATH=/usr/bin:/bin:$PATH; exec sleep {seconds}")


def _replaced(places: Places, needs: Sequence[Need], state: str, script: str, mode: int = _PROGRAM) -> list[Fault]:
    stand_in = places.make_file(places.outside() / "stand-in", f"#!/bin/sh\n{script}\n".encode())
    stand_in.chmod(mode)

    def covered(paths: Sequence[Path], *, really: bool) -> list[system.Surrounding]:
        return [system.linux.surroundings.Covered(path, stand_in if really else path) for path in paths]

    return _faults([need for need in needs if need.paths[0].is_file()], state, covered)


def _faults(needs: Sequence[Need], state: str, inject: Callable[..., list[system.Surrounding]]) -> list[Fault]:
    """One for each program, then one for them all: the last resort may lie behind a sound second choice."""
    groups = [[need] for need in needs] + ([list(needs)] if len(needs) > 1 else [])
    faults = []
    for group in groups:
        paths = list(dict.fromkeys(path for need in group for path in need.paths))
        subject = " and ".join(need.name for need in group) + (" was" if len(group) == 1 else " were")
        sham = Fault(f"{subject} intact", inject(paths, really=False))
        is_launcher = any(need.is_launcher for need in group)
        faults.append(Fault(f"{subject} {state}", inject(paths, really=True), sham, replaces_launcher=is_launcher))
    return faults
