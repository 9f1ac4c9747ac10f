"""`diff`: what changed between two runs, or two matrices."""

import pytest

import release
from release import ORPHAN, failing, setting, variant, with_check
from support import sandproof


@pytest.fixture(autouse=True)
def stored(own_folder):
    release.unpack()


def test_diff():
    one = variant("kept", "one", failing())
    assert f"REGRESSION {ORPHAN}: pass -> fail" in sandproof("diff", "kept", one, status=1).stdout
    assert f"FIXED {ORPHAN}: fail -> pass" in sandproof("diff", one, "kept", status=0).stdout
    lost = variant("kept", "lost", with_check("x", "not-applicable", "adapter"))
    assert "pass -> not-applicable" in sandproof("diff", "kept", lost, status=1).stdout

    retreat = [setting("sandbox.promises", []), setting("required", ["works"])]
    less = variant("broken", "less", *retreat, release.not_run(lambda each: each.promise == "cleanup"))
    assert "DROPPED cleanup: no longer promised; it was fail" in sandproof("diff", "broken", less, status=1).stdout
    assert "NOT RUN works." in sandproof("diff", "kept", variant("kept", "narrow", release.narrowed), status=3).stdout
    forgery = release.forged("broken", "forgery", lambda it: it.update(verdict="conforms"))
    assert "NOT VERIFIED" in sandproof("diff", "broken", forgery, status=1).stdout


def test_diff_pairs_the_cells_of_two_matrices():
    for name in ("a", "b"):
        variant("kept", f"old/{name}", setting("options.cell", name))
    variant("kept", "new/b", failing(), setting("options.cell", "b"))
    output = sandproof("diff", "old", "new", status=1).stdout
    assert f"REGRESSION {ORPHAN} on b" in output and "NOT RUN the cell on a" in output
