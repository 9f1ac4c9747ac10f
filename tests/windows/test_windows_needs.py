"""The programs in `needs` are broken by way of the launcher's PATH."""

import os
import subprocess
from pathlib import Path

import pytest

from sandproof import bundled, system
from sandproof.system.windows import stand_ins
from support import adapter, sandproof, scenarios

JAILER = f"import sys; sys.path.append({str(bundled.FIXTURES)!r}); import windows.reference.job_layer"
LAUNCHER = """
import json, os, subprocess, sys
request = json.load(open(sys.argv[1], encoding="utf-8"))
try:
    status = subprocess.call([{jailer!r}, sys.argv[1]], stdin=0, stdout=1, stderr=2)
except OSError:
    status = 125
if {falls_back} and not os.path.exists(request["result"]):
    status = subprocess.call(request["argv"], stdin=0, stdout=1, stderr=2)
sys.exit(status)
"""


def judged(ids, status, *, falls_back, jailer="jailer.exe"):
    """A launcher that has the Job layer started by a program on PATH."""
    (tools := Path("tools").resolve()).mkdir()
    stand_ins.running(JAILER, tools, "jailer.exe")
    Path("launcher.py").write_text(LAUNCHER.format(jailer=jailer, falls_back=falls_back), encoding="utf-8")
    command = [str(system.SYSTEM_PYTHON), "-I", "-S", "launcher.py", "{request}"]
    adapter(command=command, needs=["jailer"], promises=["env", "fail-closed"])
    path = {"PATH": os.pathsep.join([str(tools), os.environ["PATH"]])}
    sandproof("run", "sandbox.toml", "-n", 0, *(f"--scenario=fail-closed.{it}" for it in ids), status=status, env=path)
    return list(scenarios().values())


def test_a_launcher_that_refuses_passes():
    for record in judged(["program-missing", "program-broken"], 0, falls_back=False):
        assert record["verdict"] == "pass" and "jailer.exe was" in record["notes"]["a task was refused"].lower()


def test_a_launcher_that_falls_back_is_caught():
    missing, broken = sorted(judged(["program-*"], 1, falls_back=True), key=lambda it: it["id"], reverse=True)
    assert "jailer.exe was missing" in missing["reason"].lower()
    assert "jailer.exe was not executable" in broken["reason"].lower()


def test_a_program_that_is_named_by_its_path_is_out_of_reach_and_earns_no_pass():
    [record] = judged(["program-missing"], 3, falls_back=True, jailer=str(Path("tools/jailer.exe").resolve()))
    assert (record["verdict"], record["notes"]["needs"]) == ("inconclusive", [])


@pytest.mark.parametrize("name", ["a tool.exe", "tool.cmd"])
def test_a_stand_in_is_given_its_arguments(tmp_path, name):
    stand_ins.running("import sys; sys.exit(int(sys.argv[1]) % 100)", tmp_path, name)
    assert subprocess.call([tmp_path / name, "142"]) == 42
