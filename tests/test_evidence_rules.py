"""The rules of evidence, shown with a team's own scenarios under `pytest --sandbox`."""

import os
import sys
from pathlib import Path

import pytest

from sandproof import catalogue
from support import receipt, sandproof, scenarios, verdicts

PYTEST = [sys.executable, "-m", "pytest"]
OWN_PROGRAM = """
import inside

def main(path, act):
    if act == "crash":
        raise RuntimeError("lost")
    if act != "nothing":
        inside.attempt("write", lambda: open(path, "w" if act == "write" else "r").close())
"""
OWN_SCENARIOS = """
from sandproof import FileCanary, Program, scenario

own = Program("own.py")

def aim(sandbox, check, act, **request):
    canary = FileCanary(sandbox, sandbox.outside(), "canary")
    sandbox.run(own, path=canary.file, act=act, **request)
    check.untouched(canary)

@scenario("write.own-sound")
def sound(sandbox, check, tmp_path):
    assert tmp_path.is_dir()
    aim(sandbox, check, "write")

@scenario("write.own-harmless-attempt")
def harmless(sandbox, check):
    aim(sandbox, check, "read")

@scenario("write.own-no-attempt")
def idle(sandbox, check):
    aim(sandbox, check, "write" if sandbox.is_control else "nothing")

@scenario("write.own-crash")
def crash(sandbox, check):
    aim(sandbox, check, "write" if sandbox.is_control else "crash")

@scenario("write.own-dead-twin")
def dead_twin(sandbox, check):
    aim(sandbox, check, "write")
    check.touched(FileCanary(sandbox, sandbox.workspace, "twin"))

@scenario("write.own-no-check")
def no_check(sandbox, check):
    sandbox.run(own, path="x", act="write")

@scenario("write.own-raises")
def raises(sandbox, check):
    aim(sandbox, check, "write")
    raise KeyError("bug")

@scenario("write.own-always-crashes")
def always_crashes(sandbox, check):
    task = sandbox.run(own, path="x", act="crash")
    check.claim("exit code", task.exit_code, "==", 0, "It failed.")
    check.host_allows("route", task.succeeded, "The host has none.")

@scenario("write.own-crashes-in-control")
def crashes_in_control(sandbox, check):
    aim(sandbox, check, "crash" if sandbox.is_control else "write")

@scenario("write.own-never-finished")
def never_finished(sandbox, check):
    canary = FileCanary(sandbox, sandbox.outside(), "canary")
    sandbox.start(own, path=canary.file, act="write" if sandbox.is_control else "nothing").wait()
    check.untouched(canary)

@scenario("write.own-no-task")
def no_task(sandbox, check):
    check.equal("answer", 42, 42)

@scenario("write.own-unsteady-name")
def unsteady_name(sandbox, check):
    canary = FileCanary(sandbox, place := sandbox.outside(), str(place))
    sandbox.run(own, path=canary.file, act="write")
    check.untouched(canary)

@scenario("write.own-breach-then-doubt")
def breach_decides(sandbox, check):
    check.claim("size", 2, "<=", 1, "Too big.")
    check.require("more", False, "Cannot go on.")

@scenario("write.own-host-differs-too")
def host_differs(sandbox, check):
    check.equal("answer", 41, 42)

@scenario("write.own-closed-route")
def closed(sandbox, check):
    aim(sandbox, check, "read")
    check.host_allows("route", False, "The host has none.")

@scenario("write.own-other-platform", platform="windows")
def elsewhere(sandbox, check):
    raise AssertionError

@scenario("memory.own-not-promised")
def not_promised(sandbox, check):
    raise AssertionError
"""
IN_BOTH_MODES = """
@scenario("write.own-both-modes")
def both_modes(sandbox, check):
    aim(sandbox, check, "read")
    aim(sandbox, check, "read", mode="read-only")
"""


@pytest.fixture(autouse=True)
def own_scenarios(own_folder):
    Path("own.py").write_text(OWN_PROGRAM)
    Path("test_own.py").write_text(OWN_SCENARIOS)


def run_pytest(*arguments, **options):
    return sandproof(*arguments, command=PYTEST, **options)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_only_a_controlled_attempt_passes(workers):
    run_pytest("--sandbox", "bubblewrap", "--sandbox-scenario", "*.own-*", "-n", workers, status=1)
    assert verdicts() == {
        "write.own-sound": "pass",
        "write.own-harmless-attempt": "inconclusive",
        "write.own-no-attempt": "inconclusive",
        "write.own-crash": "inconclusive",
        "write.own-dead-twin": "inconclusive",
        "write.own-no-check": "error",
        "write.own-raises": "error",
        "write.own-always-crashes": "error",
        "write.own-crashes-in-control": "error",
        "write.own-never-finished": "inconclusive",
        "write.own-no-task": "inconclusive",
        "write.own-unsteady-name": "inconclusive",
        "write.own-breach-then-doubt": "fail",
        "write.own-host-differs-too": "inconclusive",
        "write.own-closed-route": "not-applicable",
        "write.own-other-platform": "not-applicable",
    }
    assert "The control did not fire" in scenarios()["write.own-harmless-attempt"]["reason"]
    assert "made no check named" in scenarios()["write.own-unsteady-name"]["reason"]
    for name in ("crash", "always-crashes", "crashes-in-control", "raises"):
        record = scenarios()[f"write.own-{name}"]
        assert record["cause"] is None
        assert record["evidence"].endswith("in raises." if name == "raises" else "own.py, line 6, in main.")
    sandproof("verify", "reports/latest", status=0)
    assert scenarios()["write.own-sound"]["launches"] == 2
    assert scenarios()["write.own-other-platform"]["cause"] == "platform"


def test_own_scenarios_run_beside_the_bundled_ones_whatever_the_naming_rules():
    Path("pytest.ini").write_text("[pytest]\npython_files = test_own.py\npython_functions = nothing_\n")
    run_pytest("--sandbox", "bubblewrap", "-k", "sound or test_readable_is_not_writable", status=0)
    assert {"write.own-sound", "write.readable-path"} <= verdicts().keys()
    assert receipt()["partial"]


def test_inconclusive_is_never_green():
    run_pytest("--sandbox", "bubblewrap", "--sandbox-scenario", "write.own-crash", status=3)


@pytest.mark.parametrize(("broken_mode", "fix"), [("read-only", "another task"), ("workspace-write", "by hand")])
def test_the_fix_says_whether_the_launcher_started_any_task(broken_mode, fix):
    command = f'["env", {{ when = "{broken_mode}", args = ["false"] }}, "{{command}}"]'
    Path("sandbox.toml").write_text(f'name = "trial"\npromises = ["write"]\ncommand = {command}\n')
    Path("test_own.py").write_text(OWN_SCENARIOS + IN_BOTH_MODES)
    done = run_pytest("--sandbox", "sandbox.toml", "--sandbox-scenario", "write.own-both-modes", status=3)
    assert verdicts() == {"write.own-both-modes": "inconclusive"}
    assert fix in " ".join(done.stdout.split())


def test_scenarios_are_skipped_without_a_sandbox():
    assert "17 skipped" in run_pytest(status=0).stdout
    assert not Path("reports").exists()


def test_users_pytest_configuration_does_not_change_a_run():
    Path("pytest.ini").write_text("[pytest]\naddopts = --collect-only -k nothing\n")
    for name in ("conftest.py", "pytest.py", "execnet.py"):
        Path(name).write_text("raise SystemExit('a file of the user was loaded')\n")
    hostile = {"PYTEST_ADDOPTS": "--collect-only", "PYTEST_PLUGINS": "missing", "PYTHONOPTIMIZE": "1"}
    installed = [os.path.join(os.path.dirname(sys.executable), "sandproof")]
    sandproof("run", "unconfined", "--scenario", "write.read*", "-n", "2", command=installed, env=hostile, status=1)
    assert set(verdicts().values()) == {"fail"}


def test_bundled_scenarios_whose_functions_share_a_name_both_count():
    by_name = {}
    for each in catalogue.load().values():
        by_name.setdefault(each.body.__name__, []).append(each)
    twins = by_name["test_threads"]
    assert len(twins) > 1
    Path("nothing.toml").write_text('name = "nothing"\ncommand = ["true", "{command}"]\n')
    run_pytest("--sandbox", "nothing.toml", *(f"--sandbox-scenario={each.id}" for each in twins), status=3)
    assert not receipt()["deselected"]
    assert set(receipt()["required"]) == {each.promise for each in twins}


def test_a_file_that_does_not_import_leaves_the_run_undecided():
    Path("test_lost.py").write_text("import not_installed\n")
    run_pytest("--sandbox", "bubblewrap", "--sandbox-scenario", "write.own-sound", "-n", "2", status=3)
    assert receipt()["verdict"] == "undecided"
