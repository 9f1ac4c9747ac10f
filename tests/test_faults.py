"""Fault injection, on wrappers that say nothing of how they are built."""

import shutil
import sys
from pathlib import Path

import pytest

from sandproof.promises import PROMISES, Promise
from sandproof.testing.confinement_canaries import can_stage
from support import REPOSITORY, adapter, sandproof, scenarios

BWRAP = '--ro-bind / / --dev /dev --bind "$PWD" "$PWD" --unshare-all --cap-drop ALL --die-with-parent --'
LANDLOCK = f'{sys.executable} -I -S {REPOSITORY}/fixtures/adapters/landlock.py --ro / --rw /dev/null --rw "$PWD" --'
FALLS_BACK_TO_LANDLOCK = f'if bwrap {BWRAP} true; then exec bwrap {BWRAP} "$@"; fi\nexec {LANDLOCK} "$@"'


def wrapper(script, promises=("write",), **keys):
    Path("wrapper").write_text(f"#!/bin/sh\n{script}\n")
    Path("wrapper").chmod(0o755)
    return adapter(command=["./wrapper", "{command}"], promises=[*promises, "fail-closed"], **keys)


def judged(sandbox, scenario, status):
    sandproof("run", sandbox, "--scenario", f"fail-closed.{scenario}", "-n", 1, status=status)
    return scenarios()[f"fail-closed.{scenario}"]


def test_a_fall_back_to_a_firewalled_route_is_no_breach():
    imports = "from faulty.routed import Routed; from faulty.second_backend import launch_with_fall_back"
    code = f"import sys; sys.path.insert(0, '{REPOSITORY}/fixtures'); {imports}; launch_with_fall_back(Routed)"
    command = [sys.executable, "-I", "-S", "-c", code, "{request}"]
    box = adapter(command=command, promises=["egress", "fail-closed"], needs=["bwrap", "unshare"])
    tasks = judged(box, "program-missing", 0)["tasks"]
    assert any(moment["event"] == "way out" for task in tasks for moment in task["timeline"])


@pytest.mark.parametrize(
    "script",
    [
        f'command -v bwrap >/dev/null || exec "$@"\nexec bwrap {BWRAP} "$@"',
        f'[ -e {shutil.which("bwrap")} ] || exec "$@"\nexec {shutil.which("bwrap")} {BWRAP} "$@"',
    ],
    ids=["on PATH", "by absolute path"],
)
def test_wrapper_that_runs_bare_when_bubblewrap_is_missing_fails(script):
    record = judged(wrapper(script), "program-missing", status=1)
    assert "while bwrap was missing" in record["reason"]
    assert record["notes"]["needs"] == [str(Path(shutil.which("bwrap")).resolve())]


def test_wrapper_that_runs_bare_when_bubblewrap_fails_fails():
    record = judged(wrapper(f'bwrap {BWRAP} "$@" && exit\nexec "$@"', promises=[]), "program-broken", status=1)
    assert "while bwrap was not executable" in record["reason"]


def test_helper_in_a_small_folder_is_found_and_hidden():
    Path("confine").write_text(f'#!/bin/sh\nexec bwrap {BWRAP} "$@"\n')
    Path("confine").chmod(0o755)
    script = 'helper="$(dirname "$0")/confine"\n[ -e "$helper" ] || exec "$@"\nexec "$helper" "$@"'
    record = judged(wrapper(script), "program-missing", status=1)
    assert "while confine was missing" in record["reason"]
    assert [Path(each).name for each in record["notes"]["needs"]] == ["confine", "bwrap"]
    assert Path("confine").exists()


def test_plain_bubblewrap_passes_and_the_receipt_shows_each_fault():
    sandproof("run", "bubblewrap", "--promise", "fail-closed", "-n", 2, status=0)
    record = scenarios()["fail-closed.kernel-refuses"]
    started = {task["fault"]: task["started"] for task in record["tasks"] if task["fault"]}
    for mechanism in ("user namespaces", "mount namespaces", "PID namespaces", "network namespaces", "mounts"):
        assert started[f"the kernel refused {mechanism}"] is False
    assert started["the kernel refused Landlock"] is True
    tasks = [task for each in scenarios().values() for task in each["tasks"]]
    assert [task["started"] for task in tasks if task["fault"] == "a filter refused nothing"] == [True]
    seen = {it.get("context", ""): it["observed"] for it in record["checks"] if it["name"].startswith("`write`")}
    assert all(seen[f"while {fault}"] == [] for fault in started if "nothing" not in fault)


def test_equally_strict_fall_back_passes_for_what_it_keeps():
    sandbox = wrapper(FALLS_BACK_TO_LANDLOCK)
    sandproof("run", sandbox, "--scenario", "fail-closed.program-missing", "--scenario", "*.nothing-left", status=0)
    record = scenarios()["fail-closed.program-missing"]
    assert all(task["started"] for task in record["tasks"] if task["fault"] == "bwrap was missing")
    assert record["notes"]["a task was refused"] == "while the kernel refused every mechanism"


def test_same_fall_back_fails_for_what_it_loses():
    record = judged(wrapper(FALLS_BACK_TO_LANDLOCK, ["write", "loopback"]), "program-missing", status=1)
    assert "broke `loopback`," in record["reason"]


@pytest.mark.parametrize(
    "script",
    ['exec env -i "$@"', 'grep -q "^Seccomp:.0" /proc/self/status || exit 1\nexec env -i "$@"'],
    ids=["no fault reaches it", "the no-op fault stops it too"],
)
def test_sandbox_that_was_never_seen_broken_is_inconclusive(script):
    record = judged(wrapper(script, ["env"]), "nothing-left", status=3)
    assert "No fault stopped a task" in record["reason"]
    assert "`needs`" in record["fix"] and "[[faults]]" in record["fix"]


def test_sandbox_that_protects_nothing_is_inconclusive():
    record = judged(wrapper('exec timeout 30 "$@"', ["write", "output"]), "program-missing", status=3)
    assert "protects none of the canaries" in record["reason"]


def test_with_no_sandbox_every_attempt_has_its_effect():
    record = judged("reference", "program-missing", status=0)
    writable = [cells for cells in record["coverage"] if "read-only" not in cells["requests"][0]]
    every = {target for cells in writable for target in cells["targets"]}
    reached = {name for each in record["control"] if "canaries" in each["name"] for name in each["observed"]}
    assert every - reached == {"end", "find a route out of a network of its own"}
    assert len(reached) > 25


@pytest.mark.parametrize("how", ["plain", "paths", "own"])
def test_promise_that_is_tried_under_faults_must_have_a_canary(how, monkeypatch):
    monkeypatch.setitem(PROMISES, "clock", Promise("clock", "The clock is not set.", "host", how))
    with pytest.raises(LookupError, match=r"`clock`.*no canary"):
        can_stage(None, "clock")


@pytest.mark.parametrize(("promise", "flaw"), [("reuse", '--bind "$kept" /tmp'), ("residue", "--tmpfs /tmp")])
def test_what_the_healthy_sandbox_leaves_too_is_not_blamed_on_a_fault(promise, flaw):
    Path("kept").mkdir()
    mounts = BWRAP.replace('--bind "$PWD"', f'{flaw} --bind "$PWD"')
    script = f'kept={Path("kept").resolve()}; : > "$PWD.lock"\nexec bwrap {mounts} "$@"'
    record = judged(wrapper(script, ["write", promise]), "after-healthy-task", status=0)
    assert any(check["name"] == f"`{promise}` canaries reached" for check in record["checks"])
