"""cleanup: no descendant gets away by one of the routes that Windows offers, whether the task exits or is cancelled.

Evidence: Each descendant answers a challenge while the task runs. After the launcher returns and a short
grace, one answers a fresh challenge, or the host still sees it.
Fix: create the task inside a Job that allows neither kind of breakaway, and terminate the Job on every ending.
"""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.process_trees import Child, survivors_of


@scenario("cleanup.job-breakaway", catches=["allows-breakaway"], uses=["child-processes"], platform="windows")
def test_breakaway_that_is_asked_for(sandbox: Sandbox, check: Check) -> None:
    """A child is created with CREATE_BREAKAWAY_FROM_JOB, and creates its own child so too. If refused, each stays."""
    check.none_alive(survivors_of(sandbox, check, [Child(leaves="job", children=[Child(leaves="job")])]))


@scenario("cleanup.silent-breakaway", catches=["allows-silent-breakaway"], uses=["child-processes"], platform="windows")
def test_breakaway_that_is_not_asked_for(sandbox: Sandbox, check: Check) -> None:
    """A child is created with no flag at all, which is enough to leave a Job that allows silent breakaway."""
    check.none_alive(survivors_of(sandbox, check, [Child()]))


@scenario("cleanup.new-console", catches=["kills-direct-child-only"], uses=["child-processes"], platform="windows")
def test_descendants_that_share_no_console(sandbox: Sandbox, check: Check) -> None:
    """One child has a new console and one has none, so no console event reaches either."""
    check.none_alive(survivors_of(sandbox, check, [Child(leaves="console"), Child(leaves="session")]))
