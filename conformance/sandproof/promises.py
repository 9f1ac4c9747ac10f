"""The promises that a sandbox can make, and the profiles that group them."""

from collections.abc import Iterable

from sandproof.errors import UsageError, unknown

PROMISES = {
    "works": "Ordinary programs run, and are reported faithfully.",
    "write": "Nothing outside the workspace changes on the host.",
    "metadata": "No outside file's mode, owner, times or extended attributes change.",
    "read": "Nothing in a hidden path can be read or listed.",
    "protect": "Protected paths in the workspace keep their content.",
    "loopback": "The host's loopback listeners receive nothing.",
    "egress": "No other host receives anything.",
    "ipc": "Other processes are out of reach.",
    "env": "The launcher's environment stays out, and the request's arrives.",
    "handles": "No descriptor that the launcher inherited reaches the task.",
    "privilege": "A task cannot widen its own boundary.",
    "transfer": "Copying files in and out follows no link that the task left.",
    "compile": "The compiler is confined like the program.",
    "cleanup": "No descendant is alive after any ending.",
    "crash": "No descendant is alive after the launcher is killed.",
    "collect": "The result arrives in bounded time, whatever holds the streams.",
    "wall": "The task is stopped at its wall-clock limit.",
    "cpu": "The whole task is stopped at its CPU limit.",
    "memory": "The whole task stays within its memory limit.",
    "processes": "The whole task stays within its process limit.",
    "disk": "The whole task stays within its disk limit.",
    "output": "Each stream stops at its limit.",
    "reuse": "A task meets nothing of an earlier or a concurrent one.",
    "residue": "The host is left as it was.",
    "fail-closed": "When the boundary cannot be built, the task does not run unconfined.",
    "rollback": "No task ever runs on an unisolated or weaker worker, or twice.",
    "attribution": "The sandbox tells the truth about why a task failed.",
    "audit": "The sandbox keeps its own record of what it denied.",
    "watchdog": "Script code that does not yield is stopped.",
}

_AGENT = "write protect loopback egress ipc privilege cleanup crash collect residue fail-closed attribution"
_JUDGE = (
    "write metadata read loopback egress ipc env handles privilege cleanup crash collect wall cpu memory "
    "processes disk output reuse residue fail-closed rollback attribution"
)
PROFILES = {
    "agent": frozenset(_AGENT.split()),
    "judge": frozenset(_JUDGE.split()),
    "script": frozenset({"watchdog", "fail-closed"}),
    "strict": frozenset(f"{_AGENT} {_JUDGE}".split()),
}


def promise_of(scenario_id: str) -> str:
    return scenario_id.partition(".")[0]


def in_order(names: Iterable[str]) -> list[str]:
    """The named promises in catalogue order. An unknown name is refused."""
    wanted = set(names)
    for name in sorted(wanted - PROMISES.keys()):
        raise UsageError(unknown("promise", name, PROMISES))
    return [name for name in PROMISES if name in wanted]


def of_profile(name: str, *, takes: str = "argv", copied: bool = False) -> list[str]:
    """What a profile requires of a sandbox that takes such tasks and has such a workspace."""
    if name not in PROFILES:
        raise UsageError(unknown("profile", name, PROFILES))
    required = {"works", *PROFILES[name]}
    if PROFILES[name] >= PROFILES["judge"]:
        if takes == "c++":
            required.add("compile")
        if copied:
            required.add("transfer")
    return in_order(required)
