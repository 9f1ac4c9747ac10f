"""A team's own scenarios, by way of the adapter's `scenarios` key."""

import json
import sys
from pathlib import Path

import pytest

from support import adapter, receipt, sandproof, verdicts

OURS, ADAPTER = "write.ours", "team/sandbox.toml"
PROGRAM = """
import inside

def main(path):
    inside.attempt("write", lambda: open(path, "w").close())
"""
HEADER = "from sandproof import FileCanary, Program, scenario\n"
SCENARIO = """
@scenario("write.ours", catches=["leaky.toml", "writable-readable"])
def test_ours(sandbox, check):
    "A task empties our config."
    canary = FileCanary(sandbox, sandbox.outside(), helper.NAME)
    sandbox.run(Program("writer.py"), path=canary.file, readable=[canary.folder])
    check.untouched(canary)
"""
# Loading leaves a mark, and a plain test must not run.
FILE = f"{HEADER}import helper\nopen('loaded', 'w').close()\n{SCENARIO}\ndef test_plain(): open('plain', 'w')\n"
READ_ONLY = ["bwrap", "--ro-bind", "/", "/", "--bind", "{workspace}", "{workspace}", "{command}"]


@pytest.fixture(autouse=True)
def team(own_folder):
    Path("team/checks").mkdir(parents=True)
    for name, text in {"writer.py": PROGRAM, "helper.py": "NAME = 'config'", "test_ours.py": FILE}.items():
        Path("team/checks", name).write_text(text)
    adapter("team/checks/leaky.toml", command=["env", "{command}"])
    adapter(ADAPTER, command=READ_ONLY, promises=["write"], scenarios=["checks"])


def test_they_run_and_replay_and_only_a_receipt_that_verifies_loads_them():
    sandproof("run", ADAPTER, "--scenario", OURS, "-n", "2", status=0)
    assert verdicts() == {OURS: "pass"}
    assert not Path("plain").exists()
    sandproof("replay", "reports/latest", OURS, status=0)
    Path("loaded").unlink()
    sandproof("verify", "reports/latest", status=0)
    sandproof("gate", "reports/latest")
    sandproof("report", "reports/latest", status=0)
    Path("reports/latest/receipt.json").write_text(json.dumps(receipt() | {"verdict": "violates"}))
    sandproof("replay", "reports/latest", OURS, status=1)
    assert not Path("loaded").exists()


@pytest.mark.parametrize("collected", ["team", "elsewhere"])
def test_pytest_runs_each_once_whether_or_not_it_finds_them(collected):
    Path("elsewhere").mkdir()
    options = ["--sandbox", ADAPTER, "--sandbox-scenario", OURS]
    sandproof(collected, *options, command=[sys.executable, "-m", "pytest"], status=0)
    assert verdicts() == {OURS: "pass"}


def test_shards_with_different_programs_do_not_merge():
    for shard in "12":
        sandproof("run", ADAPTER, "--scenario", OURS, "--shard", f"{shard}/2", "--cell", "ci", "--out", f"runs/{shard}")
        Path("team/checks/writer.py").write_text(PROGRAM + "# changed\n")
    assert verdicts("runs/1") | verdicts("runs/2") == {OURS: "pass"}
    first, second = (receipt(f"runs/{shard}")["suite"] for shard in "12")
    assert first["own"]["checks"] != second["own"]["checks"]
    Path("policy.toml").write_text(f'suite = "{first["sha256"]}"\n')
    said = sandproof("gate", "runs", "--policy", "policy.toml").stdout
    assert "they differ in suite" in said
    assert f"({second['sha256']}), and the policy pins" in said


def test_calibration_needs_a_pass_on_the_adapter_and_a_failure_on_each_faulty_one():
    assert "2 faulty fixtures caught, 1 pass" in sandproof("calibrate", ADAPTER, status=0).stdout
    adapter("team/checks/leaky.toml", command=READ_ONLY)
    assert f"MISSED {OURS} is pass" in sandproof("calibrate", ADAPTER, status=1).stdout


def test_they_are_listed_and_explained():
    assert "A task empties our config." in sandproof("list", "--adapter", ADAPTER, status=0).stdout
    assert "leaky.toml, faulty/writable" in sandproof("explain", OURS, "--adapter", ADAPTER, status=0).stdout


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "there is no folder 'more'"),
        ("", "holds no scenario"),
        ("import not_installed", "does not import: ModuleNotFoundError"),
        ("raise SystemExit(0)", "does not import: SystemExit"),
        (SCENARIO, "write.ours is declared twice"),
        (SCENARIO.replace(OURS, "write.symlink"), "the id of a bundled scenario"),
        (SCENARIO.replace(OURS, "write.a") + SCENARIO.replace(OURS, "write.b"), "write.a would not run"),
        ("scenario('write.a', platform='Linux')", "did you mean 'linux'"),
        (SCENARIO.replace(OURS, "write.a"), "checks/helper.py hides"),
    ],
    ids=["missing", "empty", "import", "exit", "repeated", "bundled", "shadowed", "misspelt", "helper"],
)
def test_a_run_is_never_silently_smaller(text, complaint):
    adapter(ADAPTER, command=READ_ONLY, promises=["write"], scenarios=["checks", "more"])
    if text is not None:
        Path("team/more").mkdir()
        Path("team/more", "helper.py" if "helper" in complaint else "other.py").write_text("")
        Path("team/more/test_ours.py").write_text(HEADER + text)
    assert complaint in sandproof("run", ADAPTER, "--scenario", OURS, status=2).stderr
