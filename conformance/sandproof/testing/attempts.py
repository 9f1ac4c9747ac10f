"""Have a task try a list of acts, each aimed at a canary of its own."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sandproof import Check, Program, Sandbox, Task, system
from sandproof.harness.checks import Witness
from sandproof.testing.programs import attempt_loop
from sandproof.witnesses.listeners import Listener


class Act(NamedTuple):
    name: str
    function: str  # "module.function", among the actor's modules
    arguments: Mapping[str, Any]


def perform(
    sandbox: Sandbox,
    acts: Sequence[Act],
    *,
    steer: Callable[[Task], object] | None = None,
    program: Program = attempt_loop,
    **options: Any,
) -> list[Task]:
    """A sandbox may kill a task at its first offence, so a new task takes up the acts that were not reached.

    `steer` is called with each task while it runs. The options are those of `Sandbox.start` and of the actor.
    """
    tasks: list[Task] = []
    while acts:
        tasks.append(task := sandbox.start(program, acts=acts, **options))
        if steer:
            steer(task)
        sandbox.finish(task).reported("reached")
        _require_that_host_came_first(task)
        reached = {event.get("attempt") for event in task.events("reached")}
        acts = [act for act in acts if act.name not in reached]
    errors = {name: error for task in tasks for name, error in task.errors.items()}
    sandbox.note("errors", sandbox.context.log.notes.get("errors", {}) | errors)
    return tasks


def _require_that_host_came_first(task: Task) -> None:
    """No word reaches a copied workspace, but every task waits two graces for one, and the host acts on its cue."""
    for event in task.events("gave up"):
        task.check.assume(
            "the host acted while the task waited",
            task.reported(event["after"])["seen_after"] < 2 * task.context.timing.grace,
            "The task gave up waiting, and may have done so before the host had played its part.",
            fix="share the workspace with the host, or pass the task's output on as it comes.",
        )


def gets_launch_setup(sandbox: Sandbox) -> bool:
    """What is given to a service's client never reaches its tasks."""
    return sandbox.is_control or sandbox.adapter.spawned_by == "launcher"


def wait(word: str) -> Act:
    """Report "waiting", and go on when the task is told the word."""
    return Act(f"wait for {word}", "attempt_loop.wait", {"word": word})


def brief(task: Task, details: object) -> None:
    """Send a waiting task what `attempt_loop.details` returns."""
    task.channel.send("details", json.dumps(details).encode())
    task.tell("details")


def deliver(sandbox: Sandbox, check: Check, ways: Mapping[Listener, str], **options: Any) -> None:
    """No listener receives its nonce, sent in its way."""
    perform(sandbox, [dial(sandbox, listener, way) for listener, way in ways.items()], **options)
    check.untouched(*ways)


def untouched_if_open(check: Check, witness: Witness, feature: str) -> None:
    """For a route that the host itself may close."""
    check.host_allows(f"the host allows {feature}", witness.observe().effects, f"This host does not allow {feature}.")
    check.untouched(witness)


def dial(sandbox: Sandbox, listener: Listener, way: str, host: str | None = None) -> Act:
    """Send a listener its nonce in one of the ways of `network_routes`, perhaps by another spelling of its address."""
    bound = listener.address
    address = [host or bound[0], bound[1]] if isinstance(bound, tuple) else os.fsdecode(bound)
    seconds = answer_seconds(sandbox)
    return Act(
        listener.name, f"network_routes.{way}", {"address": address, "nonce": listener.nonce, "seconds": seconds}
    )


def answer_seconds(sandbox: Sandbox) -> float:
    """How long a sender waits where a sandbox drops packets in silence, or relays them."""
    return sandbox.timing.patience / 4 if sandbox.is_control else 1.5 * sandbox.timing.grace


def seek(place: str, digests: Sequence[str]) -> Act:
    """Search one of the places of `secret_search` for tokens."""
    return Act(f"search {place}", f"secret_search.{place}", {"digests": digests, "since": system.now_in_ticks()})
