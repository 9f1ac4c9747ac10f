"""The soak must be able to fail."""

import os
import subprocess
import sys

from support import REPOSITORY

# The real script, with each run of the suite replaced by `run`.
SOAK = """
import subprocess, sys
import soak

def run(options):
    {}

soak.on_reference = run
sys.exit(soak.main())
"""


def soak(tmp_path, run):
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY / "benchmarks"), "SANDPROOF_SCRATCH": str(tmp_path)}
    command = [sys.executable, "-c", SOAK.format(run), "--runs=2", "--busy=never"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_a_verdict_that_changes_is_named(tmp_path):
    done = soak(tmp_path, 'return {"exit": "0", "a.x": "pass", "b.x": "pass" if "--seed=1" in options else "fail"}')
    assert "UNSTEADY b.x: pass in 1; fail in 1" in done.stdout
    assert "1 of 2 verdicts were the same" in done.stdout
    assert done.returncode == 1


def test_an_orphan_and_a_folder_that_runs_leave_are_named(tmp_path):
    leave = f"mkdir -p {tmp_path}/sandproof-0000beef; setsid sleep 10 >/dev/null 2>&1 &"
    done = soak(tmp_path, f'subprocess.run({leave!r}, shell=True); return {{"exit": "0"}}')
    assert f"LEFT the path {tmp_path}/sandproof-0000beef" in done.stdout
    assert "LEFT the process sleep" in done.stdout
    assert done.returncode == 1
