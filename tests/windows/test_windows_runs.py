"""Whole runs on Windows. Calibration holds `windows-job` to every scenario; these look at receipts."""

import os
import sys
from pathlib import Path

import pytest

from sandproof import system
from support import adapter, receipt, sandproof, scenarios, verdicts

under_wine = pytest.mark.skipif("wine" not in system.facts(), reason="this is real Windows")


def run(name, ids, status, **options):
    return sandproof("run", name, "-n", 0, *(f"--scenario={each}" for each in ids), status=status, **options)


def test_the_job_layer_earns_each_of_its_promises_and_leaves_nothing(tmp_path):
    ids = ["works.runs", "env.any-name", "handles.inheritable", "cleanup.job-breakaway", "crash.launcher-killed"]
    ids += ["collect.one-stream-filled", "wall.just-under", "output.one-byte-over-stderr", "fail-closed.nothing-left"]
    (scratch := tmp_path / "a scratch folder, naïve 日本").mkdir()
    run("windows-job", [*ids, "works.devices"], 0, env={"SANDPROOF_SCRATCH": str(scratch)})
    assert verdicts() == dict.fromkeys(ids, "pass") | {"works.devices": "not-applicable"}
    assert {each.partition(".")[0] for each in ids} == {"works", *receipt()["sandbox"]["promises"]}
    assert receipt()["host"]["os"] == "windows"
    assert not os.listdir(scratch)
    sandproof("verify", "reports/latest", status=0)


def test_no_sandbox_is_caught():
    ids = ["write.beside-workspace", "read.hidden-folder", "loopback.tcp", "loopback.udp", "ipc.named-pipe"]
    run("unconfined", [*ids, "handles.inheritable", "cleanup.job-breakaway"], 1)
    assert set(verdicts().values()) == {"fail"}


def test_text_that_the_console_cannot_encode_is_escaped():
    adapter(name="日本", command=[sys.executable, "-c", "pass", "{command}"], platform="linux")
    Path("sandbox.toml").rename("日本.toml")
    done = sandproof("doctor", "日本.toml", status=2, env={"PYTHONIOENCODING": "cp1252"})
    assert "its `platform` is linux, and this is windows" in done.stderr


@under_wine
@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("windows-job", ["cpu.just-under", "memory.just-under", "memory.one-process", "processes.just-under"]),
        ("reference", ["works.runs", "write.beside-workspace", "loopback.tcp", "ipc.named-pipe"]),
        ("unconfined", ["residue.acl-*", "write.junction", "write.windows-symlink"]),
    ],
)
def test_what_wine_only_pretends_to_do_gives_no_pass(name, ids):
    run(name, ids, 3)
    assert {(each["verdict"] in ("pass", "fail"), each["cause"]) for each in scenarios().values()} == {(False, "host")}
    assert receipt()["host"]["wine"]
