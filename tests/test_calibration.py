"""Every scenario passes on a sound sandbox, and fails on the faulty ones that it names."""

import dataclasses

import pytest

from sandproof import calibration, catalogue
from sandproof.adapter import builtin
from sandproof.receipt.model import Options, ScenarioRecord
from support import sandproof

ORPHAN = "cleanup.success-with-orphan"
FLAW = "cleans-only-on-failure"


def test_every_fixture_is_caught_with_no_false_alarm():
    done = sandproof("calibrate")
    if done.returncode == 3:
        pytest.skip(f"this host cannot calibrate everything:\n{done.stdout[-3000:]}")
    assert done.returncode == 0, done.stdout
    assert f"{len(builtin.faulty())} faulty fixtures caught" in done.stdout


def problems(on_sound, on_faulty):
    targets = calibration.targets(Options(scenarios=[ORPHAN]), [FLAW], full=False)
    records = {
        (index, ORPHAN): ScenarioRecord(
            id=ORPHAN, promise="cleanup", reason="", verdict=on_faulty if FLAW in target.adapter.name else on_sound
        )
        for index, target in enumerate(targets)
    }
    return {heading for heading, _ in calibration.judge(targets, records, whole=False).problems}


def test_a_miss_and_a_false_alarm_are_problems():
    assert problems("pass", "fail") == set()
    assert problems("pass", "pass") == problems("pass", "inconclusive") == {"MISSED"}
    assert "FALSE ALARM" in problems("fail", "fail")


def test_a_scenario_that_names_no_fixture_is_a_problem(monkeypatch):
    targets = calibration.targets(Options(scenarios=[ORPHAN]), [], full=False)[:1]
    monkeypatch.setitem(catalogue.load(), ORPHAN, dataclasses.replace(catalogue.find(ORPHAN), catches=[]))
    records = {(0, ORPHAN): ScenarioRecord(id=ORPHAN, promise="cleanup", reason="", verdict="pass")}
    assert ("UNCALIBRATED", f"{ORPHAN} names no faulty fixture.") in calibration.judge(
        targets, records, whole=False
    ).problems
