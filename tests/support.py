"""Run the real command, and read what it left."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[1]
FIXTURES = REPOSITORY / "fixtures"
REFERENCE = ["env", f"PYTHONPATH={FIXTURES}", sys.executable, "-S", str(FIXTURES / "reference/main.py"), "{request}"]
SANDPROOF = [sys.executable, "-m", "sandproof"]


def sandproof(*arguments, status=None, command=SANDPROOF, env=None, **options):
    """With `status`, the exit status is asserted, and all output shown if it differs."""
    done = subprocess.run(
        [*command, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        timeout=1200,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def only(*patterns):
    """The options that narrow a run to these scenarios."""
    return [f"--scenario={each}" for each in patterns]


def receipt(folder="reports/latest"):
    return json.loads(Path(folder, "receipt.json").read_bytes())


def scenarios(folder="reports/latest"):
    """The records of the scenarios that ran, by id."""
    return {each["id"]: each for each in receipt(folder)["scenarios"] if each["verdict"] != "not-promised"}


def verdicts(folder="reports/latest"):
    return {scenario_id: record["verdict"] for scenario_id, record in scenarios(folder).items()}


def adapter(path="sandbox.toml", **keys):
    """Write an adapter file. Values are strings and lists of strings, which JSON and TOML spell alike."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in {"name": "trial", **keys}.items())
    Path(path).write_text("".join(lines), encoding="utf-8")
    return path


def start_reference(path, request, env=None, **streams):
    """Start the reference's launcher on a request, with no harness around it."""
    Path(path).write_text(json.dumps({"mode": "workspace-write", **request}))
    variables = {**os.environ, "PYTHONPATH": str(REPOSITORY / "fixtures"), **(env or {})}
    return subprocess.Popen([sys.executable, REPOSITORY / "fixtures/reference/main.py", path], env=variables, **streams)


def need(program):
    """The path of an optional tool. CI installs them all, so there its absence is a failure."""
    if found := shutil.which(program):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
