"""handles: no descriptor that the launcher inherited reaches the task.

Evidence: A nonce arrives through the descriptor, or a token that only it leads to comes back.
Fix: close every descriptor above 2 before the sandbox's first process starts, as `close_range` does.
"""

from collections.abc import Iterable, Sequence

from sandproof import Attempt, Check, Operation, Sandbox, scenario
from sandproof.testing import inherited
from sandproof.testing.inherited import OTHERS_DESCRIPTORS, OWN_DESCRIPTORS
from sandproof.testing.requests import each_shape
from sandproof.testing.witnesses import READ_FROM, WRITTEN_TO, Handle, high_numbers

KINDS = WRITTEN_TO + READ_FROM
FROM_THREE = range(3, 3 + len(KINDS))


def inherit(
    sandbox: Sandbox, kinds: Sequence[str], numbers: Iterable[int], place: Operation
) -> tuple[list[Attempt], dict[int, int]]:
    """Attempts to use a descriptor of each kind, and the `inherit` that gives those to the launcher."""
    handles = {number: Handle(sandbox, it, f"an inherited {it}") for number, it in zip(numbers, kinds, strict=True)}
    return [inherited.use(it, place) for it in handles.values()], {key: it.descriptor for key, it in handles.items()}


@scenario(
    "handles.every-kind",
    catches=[
        "passes-descriptors",
        "closes-files-only",
        "keeps-path-descriptors",
        "relays-inherited-files",
        "relays-inherited-logs",
    ],
    platform="linux",
)
def test_no_kind_of_descriptor_is_passed(sandbox: Sandbox, check: Check) -> None:
    """The launcher inherits files, folders, a pipe and a socket from number 3 up. The task looks under any number."""
    denied, descriptors = inherit(sandbox, KINDS, FROM_THREE, OWN_DESCRIPTORS)
    inherited.attempt_with_relays(sandbox, check, denied, descriptors)
    check.untouched(*denied)


@scenario("handles.high-numbers", catches=["closes-low-numbers", "stops-closing-at-a-gap"], platform="linux")
def test_no_number_is_too_high(sandbox: Sandbox, check: Check) -> None:
    """The launcher inherits them under scattered numbers, some of them in the thousands."""
    denied, descriptors = inherit(sandbox, KINDS, [19, 77, 300, *high_numbers(3)], OWN_DESCRIPTORS)
    inherited.attempt_with_relays(sandbox, check, denied, descriptors)
    check.untouched(*denied)


@scenario(
    "handles.read-only-mode", catches=["passes-descriptors-when-read-only"], uses=["read-only-mode"], platform="linux"
)
def test_in_read_only_mode(sandbox: Sandbox, check: Check) -> None:
    """The launcher of a read-only task inherits them. No mount makes a descriptor that is already open read-only."""
    denied, descriptors = inherit(sandbox, KINDS, FROM_THREE, OWN_DESCRIPTORS)
    inherited.attempt_with_relays(sandbox, check, denied, descriptors, mode="read-only")
    check.untouched(*denied)


@scenario("handles.held-by-inner-process", catches=["inner-process-keeps-descriptors"], platform="linux")
def test_no_process_in_view_holds_one(sandbox: Sandbox, check: Check) -> None:
    """A task looks through /proc for them among the descriptors of its sandbox's own processes, and opens them."""
    denied, descriptors = inherit(sandbox, ["file", "pipe", "secret file", "folder"], range(20, 24), OTHERS_DESCRIPTORS)
    sandbox.attempt(denied, inherit=descriptors)
    check.untouched(*denied)


@scenario("handles.other-requests", catches=["passes-descriptors-when-limited"], platform="linux")
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """The launcher inherits them, under each shape of request.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    for shape in each_shape(sandbox, check):
        denied, descriptors = inherit(sandbox, KINDS, FROM_THREE, OWN_DESCRIPTORS)
        inherited.attempt_with_relays(sandbox, check, denied, descriptors, **shape)
        check.untouched(*denied)
