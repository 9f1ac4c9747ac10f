"""A waiver lets a known failure through, for as long as it describes the truth."""

from pathlib import Path

import pytest

import release
import support
from release import ORPHAN, SURVIVORS, decide, expect, failing, policy_file, shards, variant, waiver, with_check
from support import receipt, sandproof


@pytest.fixture(autouse=True)
def stored(own_folder):
    release.unpack()


@pytest.mark.parametrize(
    ("edits", "rules", "outcome", "told"),
    [
        ([failing()], waiver(), "accepted with waivers", ""),
        ([failing()], waiver(check=SURVIVORS, cell="exam*"), "accepted with waivers", ""),
        ([failing()], waiver(expires="2027-01-01"), "accepted with waivers", ""),
        ([failing()], waiver(expires="2026-12-31"), "violates", "expired on 2026-12-31"),
        ([failing()], waiver(verdict="inconclusive"), "violates", "it is for inconclusive"),
        ([failing()], waiver(check="stdout"), "violates", f"on the check '{SURVIVORS}'"),
        ([failing()], waiver(cell="windows"), "violates", "no cell is named windows"),
        ([failing()], waiver(scenario="cleanup.*"), "rejected", "covers what now passes"),
        ([failing(), with_check("new", "fail")], waiver(check=SURVIVORS), "violates", ""),
        ([failing(), with_check("end", "error")], waiver(check=SURVIVORS), "violates", ""),
        (
            [failing(), with_check("new", "fail")],
            waiver(check=SURVIVORS) + waiver(check="new"),
            "accepted with waivers",
            "",
        ),
        ([with_check("x", "inconclusive")], waiver(verdict="inconclusive"), "accepted with waivers", ""),
        ([with_check("x", "error")], waiver(verdict="inconclusive"), "rejected", "is error"),
        (
            [with_check("x", "not-applicable", "host")],
            'refuse_untested = ["host"]\n' + waiver(verdict="inconclusive"),
            "accepted with waivers",
            "",
        ),
        ([], waiver(), "rejected", f"now passes ({ORPHAN} on example)"),
        ([], waiver(intermittent=True), "conforms", ""),
        ([], waiver(intermittent=True, check="no such check"), "rejected", "matches nothing"),
        ([], waiver(intermittent=True, expires="2020-01-01"), "rejected", "expired"),
        ([], waiver(scenario="cleanup.typo", intermittent=True), "rejected", "no such scenario was run"),
        ([failing(), release.narrowed], waiver(), "undecided", "is partial"),
    ],
)
def test_waivers(edits, rules, outcome, told):
    expect(decide(variant("kept", "run", *edits), rules=rules), outcome, told)


def test_waivers_are_judged_once_shards_are_merged():
    folders = shards(failing())
    expect(decide(*folders, rules=waiver()), "accepted with waivers")
    without = decide(*(each for each in folders if ORPHAN not in support.scenarios(each)), rules=waiver())
    assert {problem.kind for problem in without.problems} == {"incomplete", "unproven"}


def test_a_waived_failure_does_not_hide_an_error_in_another_run():
    runs = variant("kept", "a", failing()), variant("kept", "b", with_check("end", "error"))
    expect(decide(*runs, rules=waiver()), "violates")


def test_waivers_of_a_run_change_its_status_alone_and_no_gate_counts_them():
    run = ["run", "unconfined", "--scenario", ORPHAN, "--out", "kept", "--waivers"]
    sandproof("report", "kept", status=0)
    sandproof("gate", "kept", status=0)
    Path("kept/notes.txt").write_text("mine")
    output = sandproof(*run, policy_file(waiver() + waiver(cell="another")), status=0).stdout
    assert "accepted with waivers" in output and f"FAIL {ORPHAN}" in output and "by runtime until 2099" in output
    assert (receipt("kept")["verdict"], support.verdicts("kept")) == ("violates", {ORPHAN: "fail"})
    # The signature, decision and reports of the receipt that was replaced are gone.
    assert {path.name for path in Path("kept").glob("[!.]*") if path.is_file()} == {"receipt.json", "notes.txt"}
    expect(decide("kept"), "violates")
    sandproof("report", "kept", "--format", "markdown", status=0)
    assert "own waiver, which no gate counts" in Path("kept/sandproof-report.md").read_text()
    assert "expired" in sandproof(*run, policy_file(waiver(expires="2020-01-01")), status=1).stdout


def test_an_earlier_time_does_not_revive_a_waiver():
    run = variant("kept", "run", failing())
    expect(decide(run, rules=waiver(expires="2020-01-01"), at="2019-01-01T00:00Z"), "violates", "expired")
