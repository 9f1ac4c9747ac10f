"""Find out, before a run, what would keep its scenarios from a verdict."""

import contextlib
import os

from sandproof import prerequisites, system
from sandproof.adapter.model import Adapter
from sandproof.harness import preflight, scratch, trial
from sandproof.harness.bench import Bench
from sandproof.harness.program import host_interpreter
from sandproof.protocol import Limits
from sandproof.receipt import provenance, verdicts
from sandproof.receipt.model import CheckRecord, Options, Preflight
from sandproof.system.finding import Finding

_AMPLE_LIMITS = {
    "wall": Limits(wall_seconds=30),
    "cpu": Limits(cpu_seconds=30),
    "memory": Limits(memory_bytes=256 * 1024**2),
    "processes": Limits(processes=64),
    "disk": Limits(disk_bytes=64 * 1024**2),
    "output": Limits(output_bytes=1024**2),
}


def of_host() -> list[Finding]:
    root = scratch.root()
    can_write = os.access(root, os.W_OK | os.X_OK)
    with system.delegation():
        return [
            Finding("host", True, ", ".join(f"{name} {value}" for name, value in system.facts().items())),
            Finding("task interpreter", True, host_interpreter()[0]),
            Finding("scratch folder", can_write, str(root), f"set {scratch.VARIABLE} to a folder that you can write."),
            *system.reference_findings(),
            *system.findings(),
        ]


def of_adapter(adapter: Adapter) -> list[Finding]:
    """Launch a task that does nothing: once plainly, and once under each limit that is promised."""
    version = provenance.sandbox(adapter).version
    no_promise = "makes no promise, so a run without --profile is undecided"
    findings = [
        Finding("adapter", True, f"{adapter.name} ({version or 'no version'})"),
        Finding("promises", True, ", ".join(adapter.promises) or no_promise),
        *prerequisites.lacks([adapter.takes]),
    ]
    with system.delegation(), scratch.scratch() as run, contextlib.closing(system.Guard(run.path)) as guard:
        bench = Bench(adapter, False, guard, run, Preflight(), Options(), seed=0)
        bench.preflight, checks = preflight.measure(bench)
        findings.append(_finding("a plain task", checks, f"ran in {1000 * bench.preflight.launch_seconds:.0f} ms"))
        if not findings[-1].ok:
            return findings
        shared = bench.preflight.shared_workspace
        detail = "shared with the host" if shared else "a file that the task wrote there did not reach the host"
        findings.append(Finding("workspace", shared, detail, "make {workspace} the task's writable working directory."))
        for promise in (name for name in _AMPLE_LIMITS if name in adapter.promises):
            findings.append(_under_limit(bench, promise))
    return findings


def _under_limit(bench: Bench, promise: str) -> Finding:
    greeter = preflight.GREETERS.get(bench.adapter.takes, preflight.GREETER)
    checks = trial.perform(bench, lambda sandbox, _: sandbox.run(greeter, limits=_AMPLE_LIMITS[promise]))
    return _finding(f"a task with a `{promise}` limit", checks, "ran")


def _finding(topic: str, checks: list[CheckRecord], when_well: str) -> Finding:
    missed = next((check for check in checks if not verdicts.holds(check)), None)
    return Finding(topic, False, missed.sentence, missed.fix) if missed else Finding(topic, True, when_well)
