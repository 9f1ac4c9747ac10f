"""Run sandproof on one real sandbox."""

import subprocess
import sys
from pathlib import Path

from sandproof import catalogue
from sandproof.errors import UsageError
from sandproof.receipt import store
from sandproof.receipt.model import Receipt

_BAD_USAGE = 2
# With no limit in force, each of these promises' scenarios runs or spins to its own bound. One breach decides.
_SAMPLE_IF_NOT_PROMISED = {
    "wall": "busy-or-idle",
    "cpu": "threads",
    "memory": "one-process",
    "processes": "wide-bomb",
    "disk": "one-file",
    "output": "one-byte-over-stdout",
}


def perform(name: str, scenarios: list[str], out: Path, workers: int) -> Receipt:
    """With no `scenarios`, the whole survey."""
    plain = _run(name, ["works.runs"], out, 1)
    # A sandbox that is missing or cannot start must not have its results replaced by a column of doubts.
    if plain.promises["works"] != "pass":
        raise UsageError(f"{name} does not run a plain task here, so its results are as they were")
    return _run(name, scenarios or _whole_survey(plain.sandbox.promises), out, workers)


def _whole_survey(promised: list[str]) -> list[str]:
    known = dict.fromkeys(scenario.promise for scenario in catalogue.load().values())
    return [f"{each}.{'*' if each in promised else _SAMPLE_IF_NOT_PROMISED.get(each, '*')}" for each in known]


def _run(name: str, scenarios: list[str], out: Path, workers: int) -> Receipt:
    options = ["--survey", "--seed=1", f"--out={out}", f"-n{workers}", *(f"--scenario={each}" for each in scenarios)]
    if subprocess.run([sys.executable, "-m", "sandproof", "run", name, *options]).returncode == _BAD_USAGE:
        raise UsageError(f"{name} could not be run, so its results are as they were")
    if (receipt := store.read(out)).interrupted:
        raise UsageError(f"the survey of {name} was interrupted, so its results are as they were")
    return receipt
