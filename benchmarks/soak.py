"""Repeat the suite on the reference, with the cores busy and then idle, and compare the verdicts.

Exits 0 if every run conformed, gave the same verdicts and left nothing; 1 if not; and 2 on bad usage.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from filelock import Timeout

from sandproof import system
from sandproof.harness import scratch
from sandproof.receipt import store
from sandproof.system.linux import cgroups, libc, processes, traces

BUSY_SHARE = {"half": 0.5, "always": 1, "never": 0}
# A spinner ends with this script, whose death closes its stdin, and after an hour in any case.
SPINNER = """
import select, time
end = time.monotonic() + 3600
while time.monotonic() < end and not select.select([0], [], [], 0)[0]:
    sum(range(100000))
"""


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    with contextlib.ExitStack() as spinners:
        for _ in os.sched_getaffinity(0):
            spinners.enter_context(subprocess.Popen([sys.executable, "-c", SPINNER], stdin=subprocess.PIPE))
        yield


def sandproof(*arguments: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([sys.executable, "-m", "sandproof", *arguments], capture_output=True, text=True)
    if done.returncode == 2:
        sys.stderr.write(done.stderr)
        sys.exit(2)
    if done.returncode:
        print(done.stdout, done.stderr, sep="")
    return done


def on_reference(options: list[str]) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        status = sandproof("run", "reference", "--out", folder, *options).returncode
        records = store.read(Path(folder)).scenarios
    return {record.id: record.verdict for record in records if record.verdict != "not-promised"} | {"exit": str(status)}


def on_fixtures(options: list[str]) -> dict[str, str]:
    """It exits 0 only if every scenario passed on the sound fixtures too."""
    done = sandproof("calibrate", *options)
    caught = [line.split(maxsplit=2) for line in done.stdout.splitlines() if line.startswith("caught ")]
    return {f"faulty/{name}": ids.strip() for _, name, ids in caught} | {"exit": str(done.returncode)}


def is_of_a_live_run(path: Path) -> bool:
    """Someone else may be running sandproof on this host."""
    folder = scratch.root() / "-".join(path.name.split("-")[:2])
    try:
        if folder.is_dir():
            with scratch.Scratch(folder).lock("run").acquire(blocking=False):
                pass
    except (Timeout, PermissionError):
        return True
    return False


def traces_of_runs(nest: cgroups.CgroupScope) -> set[str]:
    """This process is a subreaper in cgroups of its own, so all that a run leaves of those is beneath it."""
    places = {scratch.root(), *system.shared_places()}
    paths = [path for place in places for path in place.glob("sandproof-*") if not is_of_a_live_run(path)]
    objects = {kind: Path("/proc/sysvipc", kind).read_text().splitlines()[1:] for kind in ("shm", "msg", "sem")}
    return {
        *(f"the path {path}" for path in paths if path.exists()),
        *(f"the process {process.describe()}" for process in processes.descendants(os.getpid())),
        *(f"the cgroup {folder}" for folder in nest.made_by_launchers()),
        *(f"the mount {point}" for _, point in traces.mounts()),
        *(f"the System V {kind} {line.split()[1]}" for kind, lines in objects.items() for line in lines),
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("promises", nargs="*", metavar="PROMISE", help="only these; by default the whole suite")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--busy", choices=BUSY_SHARE, default="half", help="when the cores spin")
    parser.add_argument("--calibrate", action="store_true", help="run the faulty fixtures too")
    parser.add_argument("-n", "--workers", help="passed on to sandproof")
    given = parser.parse_args()
    if given.runs < 2:
        parser.error("--runs must be at least 2")
    return given


def soak(given: argparse.Namespace, nest: cgroups.CgroupScope) -> bool:
    options = [f"--promise={promise}" for promise in given.promises] + ["-n", given.workers] * bool(given.workers)
    seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
    before, left = traces_of_runs(nest), set[str]()
    for run in range(1, given.runs + 1):
        is_busy, started = run <= BUSY_SHARE[given.busy] * given.runs, time.monotonic()
        with busy_cores() if is_busy else contextlib.nullcontext():
            verdicts = (on_fixtures if given.calibrate else on_reference)([*options, f"--seed={run}"])
        for subject, verdict in verdicts.items():
            seen[subject][verdict] += 1
        for trace in sorted(traces_of_runs(nest) - before - left):
            print(f"LEFT {trace}")
            left.add(trace)
        load, seconds = ", with the cores busy," * is_busy, time.monotonic() - started
        print(f"Run {run} of {given.runs}{load} exited {verdicts['exit']} after {seconds:.0f} s.", flush=True)

    statuses = seen.pop("exit")
    unsteady = {subject: counts for subject, counts in seen.items() if max(counts.values()) < given.runs}
    for subject, counts in unsteady.items():
        print(f"UNSTEADY {subject}: " + "; ".join(f"{verdict} in {runs}" for verdict, runs in counts.items()))
    print(f"{len(seen) - len(unsteady)} of {len(seen)} verdicts were the same in all {given.runs} runs.")
    print(f"Left behind: {len(left) or 'nothing'}.")
    return not unsteady and not left and set(statuses) == {"0"}


def main() -> int:
    given = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cgroups are removed
    libc.prctl(libc.PR_SET_CHILD_SUBREAPER, 1)
    with system.delegation():
        nest = cgroups.CgroupScope(f"soak-{os.getpid()}")
        try:
            nest.enter()
            os.environ.update(nest.environment())
            return 0 if soak(given, nest) else 1
        finally:
            nest.leave()


if __name__ == "__main__":
    sys.exit(main())
