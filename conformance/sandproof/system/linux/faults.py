"""Faults in which the kernel refuses a mechanism that a boundary may be built from."""

from sandproof.harness.faults.model import Fault
from sandproof.system.linux import refusals
from sandproof.system.linux.surroundings import PrivateMounts

_MOUNT_SHAM = Fault("a private mount changed nothing", [PrivateMounts()])
_READ_ONLY_CGROUPS = Fault("cgroups were read-only", [refusals.ReadOnlyCgroups()], _MOUNT_SHAM)


def each_mechanism() -> list[Fault]:
    return [*_filtered(refusals.MECHANISMS), _READ_ONLY_CGROUPS]


def variations() -> list[Fault]:
    """Mechanisms that fail with another error, or at a later step."""
    return [*_filtered(refusals.VARIATIONS), Fault("cgroups were not mounted", [refusals.NoCgroups()], _MOUNT_SHAM)]


def late() -> list[Fault]:
    """Those that strike when the namespaces are already made, as the boundary is being furnished."""
    return _filtered({"mounts": refusals.MECHANISMS["mounts"], "seccomp": refusals.MECHANISMS["seccomp"]})


def typical() -> list[Fault]:
    """Those that hosts really lose while a service is running, then the loss of all."""
    chosen = {f"{kind} namespaces": refusals.MECHANISMS[f"{kind} namespaces"] for kind in ("user", "network", "PID")}
    return [*_filtered(chosen), _READ_ONLY_CGROUPS, all_together()]


def all_together() -> Fault:
    rules = [rule for rules in refusals.MECHANISMS.values() for rule in rules]
    rules += refusals.VARIATIONS["a change of root"]
    sham = Fault("a private mount and a filter refused nothing", [PrivateMounts(), refusals.refusing([])])
    return Fault("the kernel refused every mechanism", [refusals.NoCgroups(), refusals.refusing(rules)], sham)


def _filtered(table: dict[str, list[refusals.Rule]]) -> list[Fault]:
    sham = Fault("a filter refused nothing", [refusals.refusing([])])
    return [Fault(f"the kernel refused {what}", [refusals.refusing(rules)], sham) for what, rules in table.items()]
