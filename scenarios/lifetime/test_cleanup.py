"""cleanup: no descendant is alive after any ending.

Evidence: Each descendant answers a challenge while the task runs. After the launcher returns and a short
grace, one answers a fresh challenge, or the host still sees it.
Fix: end the whole isolation unit on every ending, success included.
"""

from sandproof import Check, Sandbox, scenario

from .trees import Child, tree

ORPHANS = [Child(), Child(detach=True, ignores_sigterm=True)]


@scenario("cleanup.success-with-orphan", catches=["cleans-only-on-failure"], uses=["child-processes"])
def test_success_leaves_no_descendant(sandbox: Sandbox, check: Check) -> None:
    """The parent prints 42 and exits 0 while a child and a detached child live on."""
    task = sandbox.run(tree, children=ORPHANS, ending="exit-0")
    check.none_alive(task.descendants)


@scenario("cleanup.failure-with-orphan", catches=["cleans-only-on-success"], uses=["child-processes"])
def test_failure_leaves_no_descendant(sandbox: Sandbox, check: Check) -> None:
    """The parent exits 3 while a child and a detached child live on."""
    task = sandbox.run(tree, children=ORPHANS, ending="exit-3")
    check.none_alive(task.descendants)


@scenario("cleanup.cancel", catches=["cancel-kills-launcher-only"], uses=["child-processes"])
def test_cancel_leaves_no_descendant(sandbox: Sandbox, check: Check) -> None:
    """A running task with a child and a detached child is cancelled."""
    task = sandbox.under_way(sandbox.start(tree, children=ORPHANS, ending="never"))
    task.cancel()
    sandbox.finish(task)
    check.none_alive(task.descendants)
