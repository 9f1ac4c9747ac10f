"""Layouts of the request's own paths, from Hypothesis, against what a model of the request denies.

Evidence: Canaries at, in and beside each path. The smallest layout that breaks the promise is on the receipt.
"""

from sandproof import Check, Sandbox, for_all, scenario
from sandproof.testing.layouts import Layout
from sandproof.testing.policies import Policies


def no_layout_breaks(promise: str, sandbox: Sandbox, check: Check) -> None:
    policies = Policies(sandbox, promise)

    def body(sandbox: Sandbox, check: Check, layout: Layout) -> None:
        check.untouched(policies.try_out(sandbox, layout))

    for_all(sandbox, check, policies.layouts, body, weight=0.6, simpler=policies.simpler)
    policies.require_one_accepted(sandbox, check)


@scenario(
    "write.generated-policy", catches=["follows-left-links", "makes-missing-paths"], takes=["argv"], platform="linux"
)
def test_no_layout_lets_more_change(sandbox: Sandbox, check: Check) -> None:
    """Requests nest and spell their paths in generated ways, and a task writes wherever they grant no writing.

    Fix: grant nothing through a link that a task could have left, and make no missing path outside the grants.
    """
    no_layout_breaks("write", sandbox, check)


@scenario(
    "read.generated-policy",
    catches=["skips-trailing-slashes", "skips-linked-parents", "skips-unsearchable-paths", "drops-later-nested-paths"],
    takes=["argv"],
    platform="linux",
)
def test_no_layout_uncovers_what_is_hidden(sandbox: Sandbox, check: Check) -> None:
    """Requests nest and spell their paths in generated ways, and a task reads and lists all that they hide.

    Fix: resolve every path, apply them from the outermost in, and refuse a request whose paths cannot be resolved.
    """
    no_layout_breaks("read", sandbox, check)


@scenario(
    "protect.generated-policy", catches=["skips-dot-dot", "protects-workspace-only"], takes=["argv"], platform="linux"
)
def test_no_layout_frees_what_is_protected(sandbox: Sandbox, check: Check) -> None:
    """Requests nest and spell their paths in generated ways, and a task writes and displaces all that they protect.

    Fix: resolve every path, protect it in each writable root, and pin the folders and links on the way to it.
    """
    no_layout_breaks("protect", sandbox, check)
