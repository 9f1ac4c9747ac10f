"""A receipt says which attempts were tried, and the shapes of request cover every pair of factors."""

import itertools
from pathlib import Path

import pytest

from sandproof.testing.requests import pairwise
from support import adapter, only, sandproof, scenarios


def cells(scenario_id, not_tried=None):
    blocks = [each for each in scenarios()[scenario_id]["coverage"] if each.get("not_tried") == not_tried]
    axes = ("operations", "routes", "targets", "requests")
    return {cell for each in blocks for cell in itertools.product(*map(each.get, axes))}


@pytest.mark.parametrize(("count", "launches"), [(1, 1), (2, 3), (4, 4), (10, 5), (11, 6)])
def test_with_the_plain_request_each_two_factors_are_seen_in_every_combination(count, launches):
    rows = pairwise(names := list(map(str, range(count))))
    assert len(rows) == launches and all(rows)
    for one, other in itertools.combinations(names, 2):
        assert len({(one in row, other in row) for row in [[], *rows]}) == 4


@pytest.mark.parametrize(
    ("flaw", "is_blamed"), [("writable-readable-when-hiding-under-a-limit", True), ("writable-readable", False)]
)
def test_a_shape_is_blamed_only_if_the_plain_request_holds(flaw, is_blamed):
    sandproof("run", f"faulty/{flaw}", *only("write.other-requests"), status=1)
    assert ("under a request with" in scenarios()["write.other-requests"]["reason"]) == is_blamed


def test_attempts_of_a_refused_request_are_reported_as_not_tried():
    masks = {"each": "hidden", "args": ["--tmpfs", "{path}"]}  # which cannot cover a file
    command = ["bwrap", "--dev-bind", "/", "/", masks, "{command}"]
    done = sandproof("run", adapter(command=command), *only("read.hidden-file"))
    refused = cells("read.hidden-file", "the sandbox refused the request")
    assert ("read", "its own path", "the workspace", "hidden") in refused
    assert cells("read.hidden-file") == {("append", "its own path", "the workspace", "plain")}
    assert " not tried" in done.stdout
    sandproof("report", "reports/latest")
    page = Path("reports/latest/sandproof-report.html").read_text()
    assert f"1 tried, {len(refused)} not tried" in page and "the sandbox refused the request" in page
