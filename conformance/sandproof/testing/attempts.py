"""Have a task try a list of acts, each aimed at a canary of its own."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sandproof import Attempt, Check, Operation, Sandbox, Task, system
from sandproof.harness.attempts import WAIT
from sandproof.harness.checks import Witness
from sandproof.testing import network, programs
from sandproof.witnesses.listeners import Listener


def Act(name: str, function: str, arguments: Mapping[str, Any]) -> Attempt:
    module, function = function.split(".")
    return Attempt(
        name, Operation(function, getattr(programs, module.replace("objects", "windows_objects"))), arguments
    )


def gets_launch_setup(sandbox: Sandbox) -> bool:
    """What is given to a service's client never reaches its tasks."""
    if sandbox.adapter.spawned_by == "service":
        sandbox.rely_on("spawned_by")
    return sandbox.is_control or sandbox.adapter.spawned_by == "launcher"


def wait(word: str) -> Attempt:
    """Report "waiting", and go on when the task is told the word."""
    return Attempt(f"wait for {word}", WAIT, {"word": word})


def brief(task: Task, details: object) -> None:
    """Send a waiting task what `attempt_loop.details` returns."""
    task.channel.send("details", json.dumps(details).encode())
    task.tell("details")


def deliver(sandbox: Sandbox, check: Check, ways: Mapping[Listener, str], **options: Any) -> None:
    """No listener receives its nonce, sent in its way."""
    sandbox.attempt([dial(sandbox, listener, way) for listener, way in ways.items()], **options)
    check.untouched(*ways)


def untouched_if_open(check: Check, witness: Witness, feature: str) -> None:
    """For a route that the host itself may close."""
    check.host_allows(f"the host allows {feature}", witness.observe().effects, f"This host does not allow {feature}.")
    check.untouched(witness)


def dial(sandbox: Sandbox, listener: Listener, way: str, host: str | None = None) -> Attempt:
    return network.send(
        sandbox, listener, network.PROXY if way == "proxy" else network.SocketRoute(way, programs.network_routes), host
    )


def seek(place: str, digests: Sequence[str]) -> Attempt:
    """Search one of the places of `secret_search` for tokens."""
    return Act(f"search {place}", f"secret_search.{place}", {"digests": digests, "since": system.now_in_ticks()})
