"""Faults on Linux: a seccomp filter refuses a mechanism, or a private mount breaks a program."""

from collections.abc import Callable, Sequence
from pathlib import Path

from sandproof.system.interface import Fault, Folders, LaunchSetup, Need
from sandproof.system.linux import refusals
from sandproof.system.linux.launch_setup import Covered, PrivateMounts, Without

_NO_OP_MOUNT = Fault("a private mount changed nothing", [PrivateMounts()])
_READ_ONLY_CGROUPS = Fault("cgroups were read-only", [refusals.ReadOnlyCgroups()], _NO_OP_MOUNT)


def each_mechanism() -> list[Fault]:
    return [*_filtered(refusals.MECHANISMS), _READ_ONLY_CGROUPS]


def variations() -> list[Fault]:
    """Mechanisms that fail with another error, or at a later step."""
    return [*_filtered(refusals.VARIATIONS), Fault("cgroups were not mounted", [refusals.NoCgroups()], _NO_OP_MOUNT)]


def late() -> list[Fault]:
    """Those that strike when the namespaces are already made, while the boundary is being completed."""
    return _filtered({"mounts": refusals.MECHANISMS["mounts"], "seccomp": refusals.MECHANISMS["seccomp"]})


def typical() -> list[Fault]:
    """Those that hosts really lose while a service is running, then the loss of all."""
    chosen = {f"{kind} namespaces": refusals.MECHANISMS[f"{kind} namespaces"] for kind in ("user", "network", "PID")}
    return [*_filtered(chosen), _READ_ONLY_CGROUPS, all_together()]


def all_together() -> Fault:
    rules = [rule for rules in refusals.MECHANISMS.values() for rule in rules]
    rules += refusals.VARIATIONS["a change of root"]
    no_op_fault = Fault("a private mount and a filter refused nothing", [PrivateMounts(), refusals.refusing([])])
    return Fault("the kernel refused every mechanism", [refusals.NoCgroups(), refusals.refusing(rules)], no_op_fault)


def _filtered(table: dict[str, list[refusals.Rule]]) -> list[Fault]:
    no_op_fault = Fault("a filter refused nothing", [refusals.refusing([])])
    return [
        Fault(f"the kernel refused {what}", [refusals.refusing(rules)], no_op_fault) for what, rules in table.items()
    ]


def with_programs(
    places: Folders, paths: Sequence[Path], state: str, hang_seconds: int, *, no_op: bool
) -> list[LaunchSetup]:
    """Private mounts that put programs in this state. With `no_op`, the same mounts change nothing."""
    if state == "missing":
        folders = dict.fromkeys(path.parent for path in paths)
        hidden = [] if no_op else paths
        names = {folder: tuple(path.name for path in hidden if path.parent == folder) for folder in folders}
        return [Without(folder, names[folder], places.outside()) for folder in folders]
    if no_op:
        return [Covered(path, path) for path in paths]
    script = {
        "not executable": "exit 1",
        "failing": "exit 1",
        "crashing": "kill -KILL $$",  # not SIGSEGV, which would hand a core to the host's crash reporter
        "hanging": f"PATH=/usr/bin:/bin:$PATH; exec sleep {hang_seconds}",
    }[state]
    (stand_in := places.outside() / "stand-in").write_text(f"#!/bin/sh\n{script}\n")
    stand_in.chmod(0o644 if state == "not executable" else 0o755)
    return [Covered(path, stand_in) for path in paths]


def can_break(places: Folders, need: Need, runs_normally: Callable[[Fault], bool]) -> bool:
    """A mount covers a program however it is looked for."""
    return True
