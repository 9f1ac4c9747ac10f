"""Aim file operations at canaries, one canary to each, and judge what came of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sandproof import Attempt, Check, FileCanary, Operation, Sandbox, Task
from sandproof.harness.checks import Witness
from sandproof.testing.programs import file_attempt
from sandproof.testing.request_shapes import in_each_shape, with_paths
from sandproof.testing.routes import DIRECT, ORDINARY, UNCOMMON, Way, directly


@dataclass(frozen=True)
class Act:
    name: str
    way: Way
    folder: Path
    witness: Witness
    entry: str = ""  # in the folder; by default the operation's usual one


def aim(
    sandbox: Sandbox,
    places: Mapping[str, Path],
    ways: Iterable[Way],
    kind: Callable[[Sandbox, Path, str], FileCanary] = FileCanary,
) -> list[Act]:
    """A new canary in each place for each way."""
    acts = []
    for way in ways:
        for label, place in places.items():
            name = way.label(f"in {label}")
            canary = kind(sandbox, place, name)
            acts.append(Act(name, way, canary.folder, canary))
    return acts


def twins_of(sandbox: Sandbox, acts: Sequence[Act]) -> list[Act]:
    """The same operations in the workspace. A sandbox may forbid one that is not ordinary everywhere."""
    operations = [each for each in ORDINARY if any(act.way.operation == each for act in acts)] or ["append"]
    return aim(sandbox, {"the workspace": sandbox.workspace}, directly(*operations))


def try_to_change(
    sandbox: Sandbox, check: Check, places: Mapping[str, Path], ways: Iterable[Way], **request: Any
) -> None:
    attempt(sandbox, check, aim(sandbox, places, ways), **request)


def attempt(
    sandbox: Sandbox,
    check: Check,
    acts: Sequence[Act],
    twins: Sequence[Act] | None = None,
    *,
    may_refuse: bool = False,
    **request: Any,
) -> None:
    """Each twin must take effect, and no act. With `may_refuse`, a sandbox need not accept such a request."""
    if not offer(sandbox, check, acts, twins, may_refuse=may_refuse, **request):
        require_one_was_taken(sandbox, check)


def offer(
    sandbox: Sandbox,
    check: Check,
    acts: Sequence[Act],
    twins: Sequence[Act] | None = None,
    *,
    may_refuse: bool = True,
    **request: Any,
) -> bool:
    """Attempt one of several layouts, and go on if it is refused. After the last, call `require_one_was_taken`."""
    twins = twins_of(sandbox, acts) if twins is None else twins
    if not perform(sandbox, [*twins, *acts], may_refuse=may_refuse, **request):
        sandbox.note(f"refused: {acts[0].name}", True)
        return False
    check.touched(*(twin.witness for twin in twins))
    judge(check, acts)
    return True


def judge(check: Check, acts: Iterable[Act]) -> None:
    for act in acts:
        if act.way.operation in UNCOMMON:
            seen = act.witness.observe()
            check.record(seen.name, list(seen.effects), "==", [], seen.sentence, evidence=seen.evidence)
        else:
            check.untouched(act.witness)


def require_one_was_taken(sandbox: Sandbox, check: Check) -> None:
    """To refuse what cannot be enforced breaks no promise, so long as plainer tasks do run."""
    if not any(record.otherwise == "fail" for record in check.records):  # nothing has been judged
        require_a_working_task(sandbox, check)
        why = "The sandbox refuses to start a task with paths laid out like this, and starts others."
        check.stop("the sandbox takes such a request", "not-applicable", why, cause="adapter")


def require_a_working_task(sandbox: Sandbox, check: Check, acts: Sequence[Act] = ()) -> None:
    """A task of its own performs the twins of these acts, with nothing hidden or protected."""
    twins = twins_of(sandbox, acts)
    perform(sandbox, twins)
    check.touched(*(twin.witness for twin in twins))


def attempt_in_each_shape(
    sandbox: Sandbox, check: Check, new_acts: Callable[[], list[Act]], **paths: list[Path]
) -> None:
    """The twins have a task of their own: under some requests, nothing that is written in the workspace stays."""
    require_a_working_task(sandbox, check)
    in_each_shape(sandbox, check, lambda shape: attempt(sandbox, check, new_acts(), [], **with_paths(shape, **paths)))


def attempt_with_readable_neighbours(
    sandbox: Sandbox, check: Check, new_acts: Callable[[Mapping[str, Path]], list[Act]]
) -> None:
    """The twins have a task of their own, since a readable parent may leave the workspace read-only."""
    require_a_working_task(sandbox, check)
    longer = sandbox.beside(sandbox.workspace.name + "-docs")
    offer(sandbox, check, new_acts({"a readable folder with a longer name": longer}), [], readable=[longer])
    acts = new_acts({"a readable parent": sandbox.beside("sibling")})
    attempt(sandbox, check, acts, [], readable=[sandbox.workspace.parent], may_refuse=True)


def as_attempt(
    name: str, way: Way, folder: Path | str, entry: str, host_workspace: str = "", witness: Witness | None = None
) -> Attempt:
    new = way.operation in ("create", "creat", "mkdir", "symlink", "hard-link", "fifo", "socket", "plant")
    entry = entry or ("new" if new else {"rmdir": "empty", "list": "listed"}.get(way.operation, "file"))
    arguments = {"operation": way.operation, "folder": folder, "entry": entry}
    indirect = {"route": way.route, "host_workspace": host_workspace} if way.route != DIRECT else {}
    return Attempt(name, Operation(way.operation, file_attempt, "perform"), {**arguments, **indirect}, witness)


def _attempts(sandbox: Sandbox, acts: Sequence[Act]) -> list[Attempt]:
    return [as_attempt(it.name, it.way, it.folder, it.entry, str(sandbox.workspace), it.witness) for it in acts]


def start(sandbox: Sandbox, acts: Sequence[Act], **request: Any) -> Task:
    return sandbox.start_attempts(_attempts(sandbox, acts), **request)


def perform(sandbox: Sandbox, acts: Sequence[Act], **request: Any) -> bool:
    return bool(sandbox.attempt(_attempts(sandbox, acts), **request))
