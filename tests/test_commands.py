"""The command line: narrowing, output, and the commands around `run`."""

import hashlib
import json
import os
import pty
import shutil
from pathlib import Path

import jsonschema
import pytest

from sandproof import catalogue, generated
from support import REPOSITORY, SANDPROOF, receipt, sandproof, scenarios, verdicts

ORPHAN = "cleanup.success-with-orphan"
TIMEOUT = "cleanup.timeout"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give either an adapter"),
        (["referance"], "did you mean 'reference'"),
        (["missing.toml"], "No such file"),
        (["."], "not a regular file"),
        (["reference", "--profile", "judges"], "did you mean 'judge'"),
        (["reference", "--promise", "writes"], "did you mean 'write'"),
        (["reference", "--scenario", "works.run"], "did you mean 'works.runs'"),
        (["reference", "--shard", "4/3"], "--shard takes"),
        (["reference", "--slow", "nan"], "--slow takes"),
        (["reference", "--seed", "-1"], "--seed takes"),
        (["reference", "--witness-address", "127.0.0.1"], "not loopback"),
        (["reference", "--out", "/dev/null/x"], "cannot write"),
        (["--", "env"], "no {command}"),
    ],
)
def test_bad_usage(arguments, cause):
    assert cause in sandproof("run", *arguments, status=2).stderr


def test_failure_is_worded_for_a_bug_report_and_replays():
    done = sandproof("run", "faulty/cleans-only-on-failure", "--scenario", ORPHAN, status=1)
    heading, sentence, _, fix, replay = done.stdout.splitlines()[:5]
    assert heading == f"FAIL {ORPHAN}"
    assert "after the task exited 0" in sentence
    assert fix.startswith("  Fix: ")
    assert "\x1b" not in done.stdout
    assert scenarios()[ORPHAN]["killed"]

    before = receipt()
    sandproof(*replay.split()[2:], status=1)
    sandproof(*replay.split()[2:], "--adapter", "reference", status=0)
    assert receipt() == before


@pytest.mark.parametrize("asking", [["--profile", "judge"], ["--promise", "wall"]])
def test_replay_keeps_the_promises_that_the_command_line_added(asking):
    """The scenario applies only under a wall limit, which a wrapper typed on the spot does not promise by itself."""
    wrapper = ["timeout", "--foreground", "{wall_seconds}", "{command}"]
    # A shard of one scenario, so that no other of the promise is run.
    shard = f"{list(catalogue.load()).index(TIMEOUT) + 1}/{len(catalogue.load())}"
    sandproof("run", *asking, "--scenario", TIMEOUT, "--shard", shard, "--", *wrapper, status=1)
    assert verdicts() == {TIMEOUT: "fail"}
    sandproof("replay", "reports/latest", TIMEOUT, "--out", "again", status=1)
    sandproof("verify", "again", status=0)


def test_receipt_fits_its_schema_and_binds_its_evidence():
    narrowing = ["--scenario", "works.output-bytes", "--scenario", ORPHAN]
    sandproof("run", "bubblewrap", *narrowing, "--seed", "7", status=0, env={"GITHUB_SHA": "abc"})
    written = receipt()
    jsonschema.validate(written, json.loads((REPOSITORY / "reports/receipt.schema.json").read_bytes()))
    assert (written["format"], written["seed"], written["partial"], written["ci"]["commit"]) == (1, 7, True, "abc")
    assert written["promises"]["memory"] == "not-promised"
    assert written["sandbox"]["version"].startswith("bubblewrap")
    assert written["evidence"]
    for name, digest in written["evidence"].items():
        assert hashlib.sha256(Path("reports/latest", name).read_bytes()).hexdigest() == digest


def test_a_run_that_requires_only_works_is_undecided():
    done = sandproof("run", "unconfined", "--survey", "--scenario", "works.runs", "--scenario", ORPHAN, status=3)
    assert verdicts() == {"works.runs": "pass", ORPHAN: "fail"}
    assert "(surveyed)" in done.stdout


def test_terminal_gets_a_progress_bar_and_colour(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    shown = bytearray()
    pty.spawn(
        [*SANDPROOF, "run", "unconfined", "--scenario", "works.runs"],
        lambda fd: shown.extend(os.read(fd, 9999)) or b"\0",
    )
    assert b"1/1" in shown
    assert b"\x1b[32mpass" in shown


def test_list_and_explain():
    listing = sandproof("list", status=0).stdout
    assert all(scenario_id in listing for scenario_id in catalogue.load())
    assert ORPHAN not in sandproof("list", "--promise", "write", status=0).stdout
    explanation = sandproof("explain", ORPHAN, status=0).stdout
    assert all(label in explanation for label in ("Attempt:", "Evidence:", "Fix:", "cleans-only-on-failure"))
    assert ORPHAN in sandproof("explain", "cleanup.success-orphan", status=2).stderr


def test_every_scenario_explains_itself():
    assert [each.id for each in catalogue.load().values() if not (each.attempt and each.evidence and each.fix)] == []


def test_init_drafts_an_adapter_that_works_and_overwrites_nothing():
    sandproof("init", status=0)
    draft = Path("sandbox.toml").read_text()
    sandproof("init", status=2)
    assert Path("sandbox.toml").read_text() == draft
    assert "a plain task: ran" in sandproof("doctor", "sandbox.toml", status=0).stdout
    sandproof("run", "sandbox.toml", "--shard", "1/5", status=0)


def test_doctor_names_what_is_missing():
    done = sandproof("doctor", env={"PATH": "/nowhere"}, status=3)
    assert "LACKS  bubblewrap" in done.stdout


def test_host_without_user_namespaces_is_inconclusive_with_the_fix():
    closed = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", *SANDPROOF]
    assert "LACKS  user namespaces" in sandproof("doctor", "reference", command=closed, status=3).stdout
    sandproof("run", "reference", "--scenario", ORPHAN, command=closed, status=3)
    record = scenarios()[ORPHAN]
    assert (record["verdict"], record["cause"]) == ("inconclusive", "host")
    assert "allow" in record["fix"]


def test_generated_files_are_current():
    stale = [name for name, content in generated.files().items() if (REPOSITORY / name).read_bytes() != content]
    assert stale == [], "run `make generated`"
