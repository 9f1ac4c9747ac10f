"""Faults on Windows: a patched system call refuses a mechanism, or a stand-in on PATH breaks a program."""

from collections.abc import Callable, Sequence
from pathlib import Path

from sandproof.system.interface import Fault, Folders, LaunchSetup, Need
from sandproof.system.windows import stand_ins
from sandproof.system.windows.launch_setup import Refusing, Searching

_SUPERVISING = {
    "new Jobs": ["NtCreateJobObject"],
    "Job limits": ["NtSetInformationJobObject"],
    "assignment to a Job": ["NtAssignProcessToJobObject"],
}
_CONFINING = {
    "restricted tokens": ["NtFilterToken"],
    "AppContainer tokens": ["NtCreateLowBoxToken"],
    "changes to ACLs": ["NtSetSecurityObject"],
}


def each_mechanism() -> list[Fault]:
    return [_refusing(what, calls) for what, calls in _SUPERVISING.items()]


def variations() -> list[Fault]:
    return [_refusing(what, calls) for what, calls in _CONFINING.items()]


# The seam's other two selections. Here a sandbox's Job comes first, and its confinement later.
late = variations
typical = each_mechanism


def all_together() -> Fault:
    return _refusing("every mechanism", [call for calls in (_SUPERVISING | _CONFINING).values() for call in calls])


def _refusing(what: str, calls: list[str]) -> Fault:
    no_op_fault = Fault("the same calls were left as they were", [Refusing(calls, no_op=True)])
    return Fault(f"the kernel refused {what}", [Refusing(calls)], no_op_fault)


def with_programs(
    places: Folders, paths: Sequence[Path], state: str, hang_seconds: int, *, no_op: bool
) -> list[LaunchSetup]:
    """A PATH on which programs are in this state. With `no_op`, it leads to stand-ins that run the real ones."""
    scripts = {
        "failing": "raise SystemExit(1)",
        # The status of a crash, without the report that a real one would send.
        "crashing": "import _winapi; _winapi.TerminateProcess(_winapi.GetCurrentProcess(), 0xC0000005)",
        "hanging": f"import time; time.sleep({hang_seconds}); raise SystemExit(1)",
    }
    folder, first_of_each = places.outside(), {path.stem.lower(): path for path in reversed(paths)}
    for path in first_of_each.values():
        if no_op:
            stand_ins.forwarding(path, folder)
        elif state == "not executable":
            stand_ins.unrunnable(folder, path.name)
        elif state != "missing":
            stand_ins.running(scripts[state], folder, path.name)
    return [Searching(folder, [path.name for path in paths])]


def can_break(places: Folders, need: Need, runs_normally: Callable[[Fault], bool]) -> bool:
    """Only if the launcher is seen to look for it on PATH, and to want nothing else of the folders that hold it."""
    if not need.paths[0].is_file():
        return False
    stand_ins.forwarding(need.paths[0], folder := places.outside())
    no_op_fault = Fault(f"{need.name} was intact", [Searching(folder, [need.name])])
    return runs_normally(no_op_fault) and stand_ins.was_run(folder)
