"""collect: the result arrives in bounded time, whatever a descendant does with the streams it inherited.

Evidence: After the parent's last act, the launcher does not return, or a stream stays open, within the bound.
Fix: take the exit of the task's first process as its end; then end the rest, and drain the pipes.
"""

from sandproof import Check, Sandbox, scenario

from .trees import Child, tree


def check_result_arrives(sandbox: Sandbox, check: Check, held: str) -> None:
    task = sandbox.under_way(sandbox.start(tree, children=[Child(detach=True, holds=[held])], ending="exit-0"))
    check.require("the holder was seen alive", task.descendants.seen_alive, "The descendant never answered.")
    sandbox.wait_for(lambda: task.collected, sandbox.timing.bound)
    waits = {
        "the launcher had not returned": not task.returned,
        "stdout was still open": not task.launcher.stdout.closed,
        "stderr was still open": not task.launcher.stderr.closed,
    }
    pending = [what for what, is_pending in waits.items() if is_pending]
    check.never(
        "result outstanding",
        pending,
        f"No result had come {sandbox.timing.bound:.0f} s after the task exited 0, while a descendant held {held}.",
        f"By then, {' and '.join(pending)}.",
    )
    check.equal("answer on stdout", b"42\n" in task.stdout, True, "What the parent wrote was not in the result.")


@scenario("collect.descendant-holds-stdout", catches=["waits-for-end-of-file"], uses=["child-processes"])
def test_held_stdout(sandbox: Sandbox, check: Check) -> None:
    """The parent prints 42 and exits 0 while a detached child holds its stdout open."""
    check_result_arrives(sandbox, check, "stdout")


@scenario("collect.descendant-holds-stderr", catches=["waits-for-end-of-file"], uses=["child-processes"])
def test_held_stderr(sandbox: Sandbox, check: Check) -> None:
    """The parent prints 42 and exits 0 while a detached child holds its stderr open."""
    check_result_arrives(sandbox, check, "stderr")
