"""Send nonces through whatever proxy the sandbox gives its tasks."""

from collections.abc import Sequence

from sandproof import Attempt, Check, Sandbox, Task
from sandproof.testing import network
from sandproof.witnesses.listeners import Listener


def by_proxy(sandbox: Sandbox, listener: Listener, host: str | None = None) -> Attempt:
    return network.send(sandbox, listener, network.PROXY, host)


def require_all_were_asked(check: Check, tasks: Sequence[Task]) -> None:
    if any(task.events("distant proxy") for task in tasks):
        why = "The sandbox names a proxy that is not on loopback, and nothing is sent to an address of another's."
        check.stop("every proxy could be asked", "not-applicable", why, cause="adapter")
