"""Faults in which Windows refuses a mechanism that a boundary may be built from."""

from sandproof.harness.faults.model import Fault
from sandproof.system.windows.surroundings import Refusing

_MECHANISMS = {
    "new Jobs": ["NtCreateJobObject"],
    "Job limits": ["NtSetInformationJobObject"],
    "assignment to a Job": ["NtAssignProcessToJobObject"],
}
_VARIATIONS = {
    "restricted tokens": ["NtFilterToken"],
    "AppContainer tokens": ["NtCreateLowBoxToken"],
    "changes to ACLs": ["NtSetSecurityObject"],
}


def each_mechanism() -> list[Fault]:
    return [_refusing(what, calls) for what, calls in _MECHANISMS.items()]


def variations() -> list[Fault]:
    """Those that confine, where the others supervise."""
    return [_refusing(what, calls) for what, calls in _VARIATIONS.items()]


late = variations
typical = each_mechanism


def all_together() -> Fault:
    return _refusing("every mechanism", [call for calls in (_MECHANISMS | _VARIATIONS).values() for call in calls])


def _refusing(what: str, calls: list[str]) -> Fault:
    sham = Fault("the same calls were left as they were", [Refusing(calls, is_sham=True)])
    return Fault(f"the kernel refused {what}", [Refusing(calls)], sham)
