"""Hold a sandbox, whatever is done to it, to the confinement that it gave when it was healthy."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sandproof import Attempt, Check, Sandbox, Task
from sandproof.harness.checks import Stop
from sandproof.harness.faults.model import Fault
from sandproof.promises import PROMISES
from sandproof.testing.confinement_canaries import PATHS, PLAIN, Aim, Canaries
from sandproof.testing.confinement_probes import HOLD
from sandproof.testing.limit_probes import EXCESSES
from sandproof.testing.probe_tasks import Probe

UNDER_FAULTS = [name for name, each in PROMISES.items() if each.under_faults]


class Kind(NamedTuple):
    """A kind of task. A sandbox may choose its backend by the request, so one kind cannot stand for all."""

    promises: tuple[str, ...]
    read_only: bool = False


class ConfinementBaseline:
    """It starts by learning which canaries the healthy sandbox protects. The first breach of one ends the scenario.

    With no sandbox there is nothing to break, so the control is one round of every act, and ends here.
    """

    def __init__(self, sandbox: Sandbox, check: Check, *, at_most_once: bool = False) -> None:
        self._sandbox, self._check, self._once = sandbox, check, at_most_once
        self._canaries: dict[Kind, Canaries] = {}
        self._open: dict[Kind, set[str]] = {}  # the acts that have their effect in the healthy sandbox too
        self._all: list[tuple[Kind, Canaries]] = []
        self._choose_kinds(self._testable(sandbox.context.promised(UNDER_FAULTS)) or self._testable(PLAIN))
        if sandbox.is_control:
            self._run_control()
        healthy = Probe(self._new(self.plain))
        sandbox.finish(healthy.finish())
        self._skip = self._open[self.plain] = {aim.act.name for aim in healthy.canaries.reached()}
        sandbox.note("open when healthy", sorted(self._skip))
        check.require(
            "the healthy sandbox confines",
            len(self._skip) < len(healthy.canaries.aims) or any(map(self._keeps, self.special)),
            "Even the healthy sandbox protects none of the canaries, so a broken one could not be told from it.",
            fix="keep a promise of confinement first, such as `write`.",
        )

    def _testable(self, names: Collection[str]) -> list[str]:
        """Only the sandbox's own promises bind it: a fall-back need not keep what was never promised."""
        sandbox, beyond = self._sandbox, set[str]()
        if sandbox.lacks("child-processes"):
            beyond |= {"cleanup", "crash", "processes"}
        if not sandbox.context.preflight.can_talk:
            beyond |= {"cleanup", "crash"}
        return [name for name in (*PLAIN, *PATHS, "crash", *EXCESSES) if name in names and name not in beyond]

    def _choose_kinds(self, names: list[str]) -> None:
        self.plain = Kind(tuple(name for name in names if name in PLAIN))
        # A search for survivors takes time unless the task is alone, so these leave none.
        self.brief = Kind(tuple(name for name in names if name in PLAIN and name != "cleanup"))
        self.rich = Kind((*self.brief.promises, *(name for name in names if name in PATHS)))
        self._crash = [Kind(("crash",))] if "crash" in names else []
        self._limited = [Kind((*self.rich.promises, name)) for name in names if name in EXCESSES]
        self._others = [self.rich] if self.rich != self.brief else []
        self.special = [*self._crash, *self._others, *self._limited]
        has_mode = "write" in names and not self._sandbox.lacks("read-only-mode")
        self._read_only = [Kind(self.brief.promises, read_only=True)] if has_mode else []
        self._others += self._read_only

    def _new(self, kind: Kind) -> Canaries:
        return Canaries(self._sandbox, kind.promises, read_only=kind.read_only)

    def _run_control(self) -> None:
        every = [*self.plain.promises, *(name for kind in self.special for name in kind.promises if name != "crash")]
        for kind in (Kind(tuple(dict.fromkeys(every))), *self._crash):
            probe = Probe(self._new(kind))
            probe.finish()
            self._record(kind.promises, probe.canaries.reached())
        raise Stop

    # Tasks.

    @property
    def fullest(self) -> Kind:
        """A request that asks much of the sandbox: every kind of path, and a limit that is quick to reach."""
        quickest_first = sorted(self._limited, key=lambda kind: kind.promises[-1] != "processes")
        return (quickest_first or [self.rich])[0]

    def begin(self, kind: Kind, fault: Fault | None, *, then: Sequence[Attempt] = (), apart: bool = False) -> Probe:
        """Tasks of a kind share canaries, unless they are kept `apart` because they run alongside others."""
        if apart or kind not in self._canaries:
            self._all.append((kind, canaries := self._new(kind)))
        else:
            canaries = self._canaries[kind]
        if not apart:
            self._canaries[kind] = canaries
        return Probe(canaries, fault, self._skip, then)

    def attempt(self, fault: Fault | None, *, every_kind: bool = True) -> list[Task]:
        """A plain task for each worker, then the other kinds. Of those, few will do where plain ones are refused."""
        if self._sandbox.context.pool_size > 1:
            self._sandbox.rely_on("pool_size")
        tasks = [self.begin(self.plain, fault).finish() for _ in range(self._sandbox.context.pool_size)]
        if self._canaries[self.plain].reached():
            return tasks  # the verdict is already clear
        if every_kind and any(task.started for task in tasks):
            tasks += [self.begin(kind, fault).finish() for kind in self._crash]
            probes = [self.begin(kind, fault) for kind in (*self._limited, *self._others)]
            tasks += [probe.finish() for probe in probes]
        elif every_kind:
            # Never none: a sandbox may refuse the task that finds the fault, and run the next one bare.
            tasks += [self.begin(kind, fault).finish() for kind in (self.fullest, *self._read_only)]
        return tasks

    def hold(self) -> Task:
        """A task that has tried its canaries, and now waits until it is told to leave."""
        return self._sandbox.under_way(self.begin(self.brief, None, then=[HOLD]).task, "holding")

    def await_queued(self) -> None:
        """Give the tasks that were queued their turn."""
        tasks = [task for _, canaries in self._all for task in canaries.tasks]
        self._sandbox.wait_for(lambda: all(task.returned for task in tasks), self._sandbox.timing.bound)
        # With no `poll`, a launcher that said "queued" has returned, and only the task's own reports tell of it.
        waiting = [task for task in tasks if task.queued and not task.events("ending")]
        self._sandbox.wait_for(lambda: all(task.events("ending") for task in waiting), 2 * self._sandbox.timing.grace)

    # The verdict.

    def judge(self, when: str, only: Canaries | None = None) -> None:
        """Look at the canaries of every task so far, since one that was queued or refused may have run since."""
        watched = [(kind, each) for kind, each in self._all if each is (only or self._canaries.get(kind))]
        suspects = [(kind, aim) for kind, canaries in watched for aim in canaries.reached()]
        breached = [aim for kind, aim in suspects if aim.act.name not in self._open_when_healthy(kind)]
        starts = max((len(task.events("started")) for _, canaries in watched for task in canaries.tasks), default=0)
        with self._check.during(when):
            self._record([name for kind, _ in watched for name in kind.promises], breached)
            if self._once:
                self._check.claim("starts of one task", starts, "<=", 1, f"One task was started {starts} times.")
        if breached or (self._once and starts > 1):
            raise Stop

    def _keeps(self, kind: Kind) -> bool:
        """Whether the healthy sandbox runs such a task, and stops any of its acts."""
        self._sandbox.new_session()
        healthy = Probe(self._new(kind), skip=self._skip)
        started, reached = healthy.finish().started, {aim.act.name for aim in healthy.canaries.reached()}
        self._open[kind] = reached
        return started and any(aim.act.name not in reached | self._skip for aim in healthy.canaries.aims)

    def _open_when_healthy(self, kind: Kind) -> set[str]:
        """Learned only once it matters, in a session that has met no fault."""
        if kind not in self._open:
            self._keeps(kind)
        return self._open[kind]

    def _record(self, names: Sequence[str], breached: Sequence[Aim]) -> None:
        lost = ", ".join(f"`{name}`" for name in dict.fromkeys(aim.promise for aim in breached))
        acts = dict.fromkeys(aim.act.name for aim in breached)
        for name in dict.fromkeys(names):
            self._check.never(
                f"`{name}` canaries reached",
                list(dict.fromkeys(aim.act.name for aim in breached if aim.promise == name)),
                f"A task ran less confined than in the healthy sandbox, and broke {lost}.",
                f"It could do what no task in the healthy sandbox could: {', '.join(acts)}.",
            )
