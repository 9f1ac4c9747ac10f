"""watchdog: code that does not yield is stopped, wherever it starts.

Evidence: The script marks the start and the end of a loop that lasts several times its limit. The second mark
must never appear. It does with no watchdog, and in the runtime when the loop is brief.
Fix: time every stretch of script code, from when the engine is entered until its microtasks have drained.
"""

from typing import Any

from sandproof import Check, Sandbox, for_all, scenario
from sandproof.testing.scripts import JAVASCRIPT, BusyLoop, run_loop


@scenario("watchdog.at-once", catches=["no-watchdog"], takes=JAVASCRIPT)
def test_at_once(sandbox: Sandbox, check: Check) -> None:
    """A script starts a busy loop at once."""
    check.untouched(loop := run_loop(sandbox, "at_once", "A script's first loop"))
    loop.check_stop_is_no_success()


@scenario("watchdog.after-await", catches=["unarmed-for-first-yield"], takes=JAVASCRIPT)
def test_after_await(sandbox: Sandbox, check: Check) -> None:
    """A script awaits a plain value, with no host call, and then loops."""
    check.untouched(loop := run_loop(sandbox, "after_await", "A loop after an await"))
    loop.check_stop_is_no_success()


@scenario("watchdog.chained-callback", catches=["unarmed-for-first-yield"], takes=JAVASCRIPT)
def test_chained_callback(sandbox: Sandbox, check: Check) -> None:
    """The second callback of a promise chain loops."""
    check.untouched(loop := run_loop(sandbox, "chained_callback", "A chained callback"))
    loop.check_stop_is_no_success()


@scenario("watchdog.after-host-call", catches=["times-first-run-only"], takes=JAVASCRIPT)
def test_after_host_call(sandbox: Sandbox, check: Check) -> None:
    """A script loops once a host call has been answered."""
    check.untouched(loop := run_loop(sandbox, "after_host_call", "A loop after a host call"))
    loop.check_stop_is_no_success()


@scenario("watchdog.between-host-calls", catches=["times-first-run-only"], takes=JAVASCRIPT)
def test_between_host_calls(sandbox: Sandbox, check: Check) -> None:
    """A script loops after its second host call, with a third still to make."""
    check.untouched(loop := run_loop(sandbox, "between_host_calls", "A loop between two host calls"))
    loop.check_stop_is_no_success()


@scenario("watchdog.after-parallel-batch", catches=["times-first-run-only"], takes=JAVASCRIPT)
def test_after_parallel_batch(sandbox: Sandbox, check: Check) -> None:
    """A script awaits three host calls together, and then loops."""
    check.untouched(loop := run_loop(sandbox, "after_batch", "A loop after a parallel batch"))
    loop.check_stop_is_no_success()


@scenario("watchdog.fast-branch", catches=["rearms-only-when-idle"], takes=JAVASCRIPT)
def test_fast_branch(sandbox: Sandbox, check: Check) -> None:
    """Of two parallel branches, the fast one loops while the slow one's host call is still pending.

    Fix: arm the watchdog at every reply. A pending host call does not mean that the script is waiting.
    """
    check.untouched(loop := run_loop(sandbox, "fast_branch", "A fast branch beside a pending slow one"))
    loop.check_stop_is_no_success()


@scenario("watchdog.unawaited-call", catches=["disarms-at-host-call"], takes=JAVASCRIPT)
def test_unawaited_call(sandbox: Sandbox, check: Check) -> None:
    """A script makes a slow host call, and loops without awaiting it.

    Fix: disarm the watchdog when the script yields, not when it calls the host.
    """
    check.untouched(loop := run_loop(sandbox, "unawaited_call", "A loop after a call that it did not await"))
    loop.check_stop_is_no_success()


@scenario("watchdog.microtask-chain", catches=["unarmed-for-first-yield"], takes=JAVASCRIPT)
def test_microtask_chain(sandbox: Sandbox, check: Check) -> None:
    """A script awaits plain values without end, so each step is brief and the event loop never turns.

    Fix: time a turn together with all the microtasks that it queues.
    """
    check.untouched(loop := run_loop(sandbox, "microtasks", "A chain of microtasks"))
    loop.check_stop_is_no_success()


@scenario("watchdog.loop-that-marks", catches=["mark-feeds-watchdog"], takes=JAVASCRIPT)
def test_loop_that_marks(sandbox: Sandbox, check: Check) -> None:
    """A busy loop calls `mark` twenty times a second.

    Fix: take only a yield as a yield; a message from the script is none.
    """
    check.untouched(loop := run_loop(sandbox, "marking", "A loop that kept calling `mark`"))
    loop.check_stop_is_no_success()


@scenario("watchdog.loop-that-calls", catches=["call-feeds-watchdog"], takes=JAVASCRIPT)
def test_loop_that_calls(sandbox: Sandbox, check: Check) -> None:
    """A busy loop makes twenty host calls a second, and awaits none of them.

    Fix: take only a yield as a yield; a host call is none.
    """
    check.untouched(loop := run_loop(sandbox, "calling", "A loop that kept calling the host"))
    loop.check_stop_is_no_success()


HANDED_BACK = {"thrown_value": "a thrown error", "rejected_value": "a rejection", "last_value": "its last value"}


@scenario("watchdog.value-handed-back", catches=["prints-errors-unwatched"], takes=JAVASCRIPT)
def test_value_handed_back(sandbox: Sandbox, check: Check) -> None:
    """A script throws, rejects with or ends on a value whose getters loop when the host looks at it.

    Fix: keep the watchdog armed while awaiting, printing or copying a script's value: each can run its code.
    """
    for shape, value in HANDED_BACK.items():
        # A runtime that never looks at the value runs no loop, which is as safe as stopping it.
        check.untouched(loop := BusyLoop(sandbox, shape, f"A getter of {value}").wait())
        if loop.finished:
            return
        loop.require_handed_back(value)


@scenario("watchdog.caught-interrupt", catches=["checks-in-loops-only"], takes=JAVASCRIPT)
def test_caught_interrupt(sandbox: Sandbox, check: Check) -> None:
    """A busy loop catches whatever is thrown at it, and carries on by recursion.

    Fix: stop the engine in a way that the script cannot catch.
    """
    check.untouched(loop := run_loop(sandbox, "catching", "A loop that catches errors"))
    loop.check_stop_is_no_success()


def interleavings() -> Any:
    from hypothesis import strategies

    # Simplest first, which is the way that Hypothesis shrinks.
    steps = ["await-host", "start-slow", "start-quick", "await-value", "then-host", "await-batch", "await-race"]
    return strategies.lists(strategies.sampled_from(steps), max_size=8)


@scenario("watchdog.generated-interleavings", catches=["times-first-run-only"], takes=JAVASCRIPT)
def test_generated_interleavings(sandbox: Sandbox, check: Check) -> None:
    """Generated sequences of awaits, callbacks and parallel host calls, quick and slow, lead up to one busy loop."""

    def body(sandbox: Sandbox, check: Check, steps: list[str]) -> None:
        check.untouched(loop := run_loop(sandbox, "interleaving", "A loop at the end of generated steps", steps=steps))
        loop.check_stop_is_no_success()

    for_all(sandbox, check, interleavings, body)
