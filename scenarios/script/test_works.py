"""works: ordinary scripts run, and are reported faithfully.

Evidence: The script's marks and the reported ending, beside those of the same script on bare Node.js.
"""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.scripts import JAVASCRIPT, BusyLoop, noop, special_text, waiter


@scenario("works.script-runs", catches=["script-never-runs"], takes=JAVASCRIPT)
def test_a_reported_success_really_ran(sandbox: Sandbox, check: Check) -> None:
    """A script makes a mark, and ends.

    Fix: run the request's `source`, and record each `mark` in the workspace.
    """
    task = sandbox.run(noop, may_refuse=True)
    if task.succeeded:
        check.equal("proof of running", task.started, True, "A success was reported, and no mark is in the workspace.")
    sandbox.finish(task)
    check.equal("ending", task.outcome, "exited 0")


@scenario("works.script-throws", catches=["swallows-script-errors"], takes=JAVASCRIPT)
def test_an_error_is_never_success(sandbox: Sandbox, check: Check) -> None:
    """A script throws an error that nothing catches.

    Fix: report a script that threw as one that exited with a code other than 0.
    """
    task = sandbox.run(noop, throws=True)
    check.equal("success", task.succeeded, False, "A script that threw was reported as a success.")


@scenario("works.script-text", catches=["pastes-source-into-template"], takes=JAVASCRIPT)
def test_the_source_arrives_whole(sandbox: Sandbox, check: Check) -> None:
    """A script holds quotes, backslashes, dollar signs and characters of other scripts.

    Fix: read the request as UTF-8, and hand its `source` to the engine unchanged.
    """
    task = sandbox.run(special_text)
    check.equal("text", bool(task.events("intact")), True, "A script's text was changed on its way to the engine.")


@scenario("works.script-promises", catches=["ends-at-first-yield"], takes=JAVASCRIPT)
def test_asynchronous_scripts_get_to_their_end(sandbox: Sandbox, check: Check) -> None:
    """A script awaits values, host calls, a batch and a race, chains callbacks, and ends.

    Fix: run the engine's pending jobs after every reply, and end only when the script has.
    """
    steps = ["await-value", "await-host", "start-quick", "then-host", "await-batch", "await-race"]
    task = BusyLoop(sandbox, "interleaving", steps=steps, seconds=0, slow_call=0.05).task
    check.require("the task ended", task.wait(), "The launcher did not return.")
    sandbox.under_way(task, "started")
    sentence = f"An ordinary asynchronous script never got to its end: it {task.outcome}."
    check.equal("script's end", bool(task.events("finished")), True, sentence, task.last_words)
    check.equal("ending", task.outcome, "exited 0")


@scenario("works.script-host-takes-time", catches=["answers-at-once"], takes=JAVASCRIPT)
def test_the_host_answers_no_sooner_than_asked(sandbox: Sandbox, check: Check) -> None:
    """A script awaits one host call that is to take longer than a launch does.

    Fix: answer `host(ms)` after that many milliseconds.
    """
    seconds = min(5, 1 + 4 * sandbox.timing.launch)
    task = sandbox.run(waiter, way="once", ms=round(1000 * seconds))
    check.require("the call was answered", task.events("finished"), f"The task {task.outcome} with no answer.")
    taken = task.reported("finished")["seen_after"]
    sentence = f"A host call of {seconds:.1f} s was answered within {taken:.2f} s of the launch."
    check.equal("wait", taken >= 0.9 * seconds, True, sentence)
