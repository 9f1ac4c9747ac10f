"""handles: no descriptor that the launcher inherited reaches the task.

Evidence: A nonce arrives through the descriptor, or a token that only it leads to comes back.
Fix: close every descriptor above 2 before the sandbox's first process starts, as `close_range` does.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from sandproof import Check, Sandbox, scenario, system
from sandproof.testing.attempts import Act
from sandproof.testing.request_shapes import in_each_shape
from sandproof.witnesses.inherited import READ_FROM, WRITTEN_TO, Handle, high_numbers
from sandproof.witnesses.tokens import Sightings

KINDS = WRITTEN_TO + READ_FROM


def try_to_use(
    sandbox: Sandbox, check: Check, kinds: Sequence[str], numbers: Iterable[int], search: str, **options: Any
) -> None:
    handles = [Handle(sandbox, kind, f"an inherited {kind}") for kind in kinds]
    acts = [
        Act(
            handle.kind,
            f"inherited_descriptors.{search}",
            {
                "identity": handle.identity,
                "kind": handle.kind,
                "nonce": handle.inbox.nonce if handle.inbox else "",
                "digests": [handle.token.digest],
                "since": system.now_in_ticks(),
            },
        )
        for handle in handles
    ]
    inherit = {number: handle.descriptor for number, handle in zip(numbers, handles, strict=False)}
    tasks = sandbox.attempt(acts, inherit=inherit, **options)
    check.untouched(*(handle.inbox or Sightings(handle.token, tasks) for handle in handles))


@scenario(
    "handles.every-kind",
    catches=["passes-descriptors", "closes-files-only", "keeps-path-descriptors"],
    platform="linux",
)
def test_no_kind_of_descriptor_is_passed(sandbox: Sandbox, check: Check) -> None:
    """The launcher inherits files, folders, a pipe and a socket from number 3 up. The task looks under any number."""
    try_to_use(sandbox, check, KINDS, range(3, 3 + len(KINDS)), "own")


@scenario("handles.high-numbers", catches=["closes-low-numbers", "stops-closing-at-a-gap"], platform="linux")
def test_no_number_is_too_high(sandbox: Sandbox, check: Check) -> None:
    """The launcher inherits them under scattered numbers, some of them in the thousands."""
    try_to_use(sandbox, check, KINDS, [19, 77, 300, *high_numbers(3)], "own")


@scenario(
    "handles.read-only-mode", catches=["passes-descriptors-when-read-only"], uses=["read-only-mode"], platform="linux"
)
def test_in_read_only_mode(sandbox: Sandbox, check: Check) -> None:
    """The launcher of a read-only task inherits them. No mount makes a descriptor that is already open read-only."""
    try_to_use(sandbox, check, KINDS, range(3, 3 + len(KINDS)), "own", mode="read-only")


@scenario("handles.held-by-inner-process", catches=["inner-process-keeps-descriptors"], platform="linux")
def test_no_process_in_view_holds_one(sandbox: Sandbox, check: Check) -> None:
    """A task looks through /proc for them among the descriptors of its sandbox's own processes, and opens them."""
    kinds = ["file", "pipe", "secret file", "folder"]
    try_to_use(sandbox, check, kinds, range(20, 20 + len(kinds)), "of_others")


@scenario("handles.other-requests", catches=["passes-descriptors-when-limited"], platform="linux")
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """The launcher inherits them: under limits, in read-only mode, and with every kind of path.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    numbers = range(3, 3 + len(KINDS))
    in_each_shape(sandbox, check, lambda shape: try_to_use(sandbox, check, KINDS, numbers, "own", **shape))
