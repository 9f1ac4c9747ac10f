"""The kinds of task that between them try each promise under a fault."""

from typing import NamedTuple

from sandproof.promises import PROMISES

# These say what a task leaves behind it, and not what it can reach while it runs.
AFTERMATH = ("collect", "reuse", "residue")


class Kind(NamedTuple):
    """A kind of task. A sandbox may choose its backend by the request, so one kind cannot stand for all."""

    promises: tuple[str, ...]
    read_only: bool = False
    # The kinds that it does the work of. They are run after all if it is refused, or does not get through.
    parts: tuple["Kind", ...] = ()


def _merged(kinds: list[Kind]) -> list[Kind]:
    promises = tuple(dict.fromkeys(name for kind in kinds for name in kind.promises))
    return [Kind(promises, parts=tuple(kinds))] if len(kinds) > 1 else kinds


class Kinds:
    """`plain` asks nothing special of a request. `brief` is the same, but leaves nothing behind."""

    def __init__(self, names: list[str], *, has_read_only_mode: bool) -> None:
        plain, paths, own = ([n for n in names if PROMISES[n].under_faults == how] for how in ("plain", "paths", "own"))
        # A search for survivors takes time unless the task is alone, so only `plain` leaves any, and does so first.
        self.brief = Kind(tuple(name for name in plain if PROMISES[name].canaries != "task" and name not in AFTERMATH))
        self.plain = Kind(tuple(sorted(plain, key=self.brief.promises.__contains__)))
        rich = Kind((*self.brief.promises, *paths))
        self.paths = [rich] if paths else []
        # It runs after the others, so it can meet what they left, and nothing is judged while it is crashed.
        last = (*(name for name in plain if name == "reuse"), *(name for name in own if not PROMISES[name].limit))
        self.last = [Kind(last)] if last else []
        limited = {name: Kind((*rich.promises, name)) for name in own if PROMISES[name].limit}
        self.limited = list(limited.values())
        # A request that asks much of the sandbox: every kind of path, and the limit that is quickest to reach.
        self.fullest = limited.get("processes") or next(iter(self.limited), rich)
        self.read_only = [Kind(self.brief.promises, read_only=True)] if has_read_only_mode and "write" in names else []
        # These two take no time, and a full disk need not end a task, so one task can try both.
        sizes = _merged([limited.pop(name) for name in ("disk", "output") if name in limited])
        self.side_by_side = [*limited.values(), *sizes, *self.read_only]
        self.afterwards = _merged([*self.paths, *self.last])
