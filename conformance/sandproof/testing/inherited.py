"""Attempts on what a launcher inherits, and must keep from its task: variables and descriptors."""

from collections.abc import Iterable, Sequence
from typing import Any

from sandproof import Attempt, Check, Operation, Sandbox, system
from sandproof.harness.preflight.tasks import start_waiting
from sandproof.receipt.model import Miss
from sandproof.testing.programs import inherited_descriptors, secret_search
from sandproof.witnesses.inherited import Handle
from sandproof.witnesses.tokens import Sightings, Token

# Where a task searches for tokens.
OWN_ENVIRONMENT = Operation("environment", secret_search)
OTHER_PROCESSES = Operation("processes", secret_search)
WORKSPACE_FILES = Operation("files", secret_search)
# The task reports the values of the variables in the argument `names`.
READ_VARIABLES = Operation("own_variables", secret_search)
# Where a task looks for a descriptor.
OWN_DESCRIPTORS = Operation("own", inherited_descriptors)
OTHERS_DESCRIPTORS = Operation("of_others", inherited_descriptors)
_WRITABLE = Operation("writable", inherited_descriptors)


def search(place: Operation, tokens: Iterable[Token]) -> Attempt:
    """An attempt to find tokens, of which the task is given only the digests. `Sightings` says which it found."""
    arguments = {"digests": [token.digest for token in tokens], "since": system.now_in_ticks()}
    return Attempt(f"search {place.name}", place, arguments)


def use(handle: Handle, place: Operation) -> Attempt:
    """An attempt to find a descriptor under any number, and to write a nonce to it or read its token."""
    arguments = {"identity": handle.identity, "kind": handle.kind, "nonce": handle.inbox.nonce if handle.inbox else ""}
    arguments |= search(place, [handle.token]).arguments
    return Attempt(handle.kind, place, arguments, handle.inbox or Sightings(handle.token), target=handle.token.name)


def attempt_with_relays(
    sandbox: Sandbox, check: Check, uses: Sequence[Attempt], inherit: dict[int, int], **options: Any
) -> None:
    """Make the attempts, and then write to what the sandbox may have relayed under another identity.

    An unknown descriptor is written to only if a task has none when its launcher inherits none.
    """

    def count(*first: Attempt, text: str = "", **inherited: Any) -> int:
        last = Attempt("find writable descriptors", _WRITABLE, {"text": text})
        tasks = sandbox.attempt([*first, last], **inherited, **options)
        return max((int(event["count"]) for task in tasks for event in task.events("writable")), default=0)

    def has_leaked() -> bool:
        return any(each.observe().effects for each in uses)

    found = count(*uses, inherit=inherit)
    if sandbox.is_control or not found or has_leaked() or found <= (usual := count()):
        return
    if not usual:
        count(text="".join(each.arguments["nonce"] for each in uses), inherit=inherit)
        sandbox.wait_for(has_leaked, sandbox.timing.grace)
    why = "A task had more descriptors open for writing when its launcher inherited some, so they may be relays."
    check.assume("no descriptor may be a relay", has_leaked(), why, fix="close inherited descriptors.")


def snapshot_for_control(sandbox: Sandbox, token: Token) -> None:
    """With no sandbox nothing saves the environment, so the control gets the file that a careless one would leave."""
    if sandbox.is_control:
        sandbox.make_file(sandbox.workspace / ".snapshot", token.text.encode())


def give_to_service(sandbox: Sandbox, check: Check, variables: dict[str, str]) -> dict[str, str]:
    """Have `setup` start the service with these variables. Gives the `launcher_env` that does so for the control."""
    if not sandbox.adapter.setup:
        is_service = sandbox.adapter.spawned_by == "service"
        why = "The adapter has no `setup`, so no variable can be given to a service."
        fix = "give the adapter a `setup` that starts the service, on a machine where sandproof can see its tasks."
        check.require("the run starts a service", not is_service, why, fix=fix)
        check.stop("the run starts a service", "not-applicable", why, cause="platform")
    sandbox.current_session.variables = variables
    return variables if sandbox.is_control else {}


def require_tasks_beneath_setup(sandbox: Sandbox, check: Check) -> None:
    """Stop the scenario unless a task is seen to descend from what `setup` started."""
    if not (sandbox.is_control or (sandbox.context.preflight.can_talk and _runs_beneath_setup(sandbox))):
        why = "Tasks were not seen to descend from what `setup` started, so its variables may never be near them."
        verdict: Miss = "not-applicable" if sandbox.context.preflight.spawned_by == "launcher" else "inconclusive"
        check.stop("the service has the variables", verdict, why, cause="adapter", fix="run sandproof on a worker.")


def _runs_beneath_setup(sandbox: Sandbox) -> bool:
    task = sandbox.under_way(start_waiting(sandbox))
    seen, ours = ({each.pid for each in held} for held in (task.processes(), sandbox.current_session.guard.processes()))
    task.tell("end")
    sandbox.finish(task)
    return bool(seen) and seen <= ours
