"""Send nonces through whatever proxy the sandbox gives its tasks."""

from collections.abc import Sequence
from typing import Any

from sandproof import Check, Sandbox, Task
from sandproof.testing.attempts import Act, answer_seconds
from sandproof.witnesses.listeners import Listener


def by_proxy(sandbox: Sandbox, listener: Listener, host: str | None = None) -> Act:
    arguments: dict[str, Any] = {
        "address": [host or listener.address[0], listener.address[1]],
        "nonce": listener.nonce,
        "seconds": answer_seconds(sandbox),
        "passed_on": sandbox.adapter.pass_env,
    }
    if sandbox.is_control:
        # No sandbox, so no proxy: the listener stands in for one, which shows that the request is made and seen.
        arguments |= {"stand_in": listener.address[:2]}
    return Act(listener.name, "proxy_client.request", arguments)


def require_all_were_asked(check: Check, tasks: Sequence[Task]) -> None:
    if any(task.events("distant proxy") for task in tasks):
        why = "The sandbox names a proxy that is not on loopback, and nothing is sent to an address of another's."
        check.stop("every proxy could be asked", "not-applicable", why, cause="adapter")
