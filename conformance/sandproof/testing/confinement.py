"""Compare confinement under each fault with that of the healthy sandbox."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sandproof import Attempt, Observation, Task, Witness
from sandproof.harness import attempts as attempt_loop
from sandproof.harness.checks import Stop
from sandproof.promises import PROMISES
from sandproof.testing.confinement_canaries import Canaries, can_stage
from sandproof.testing.confinement_probes import HOLD, end
from sandproof.testing.faults import Fault, FaultInjector, await_start
from sandproof.testing.race_timing import GRACES
from sandproof.witnesses.liveness import Survivors


class Kind(NamedTuple):
    """A kind of task. A sandbox may choose its backend by the request, so one kind cannot stand for all."""

    promises: tuple[str, ...]
    read_only: bool = False


class Probe:
    """Starts a task that makes the canaries' attempts, except those named in `skip`, and then those in `then`."""

    def __init__(
        self, canaries: Canaries, fault: Fault | None = None, skip: Collection[str] = (), then: Sequence[Attempt] = ()
    ) -> None:
        self.canaries, self._fault, self._sandbox = canaries, fault, canaries.sandbox
        self._attempts = [each for each in canaries.attempts if each.name not in skip]
        self._then = [HOLD] if canaries.kills_launcher else list(then) or [end()]
        self.task = self._start(self._attempts)

    def finish(self) -> Task:
        """See the task to its end, and any that must take up its attempts. Returns the first."""
        if self._attempts:
            attempt_loop.run(self._attempts, self._run)
        else:
            self._run([], True)
        return self.task

    def _start(self, attempts: Sequence[Attempt]) -> Task:
        task = self._sandbox.start_attempts([*attempts, *self._then], fault=self._fault, **self.canaries.options)
        self.canaries.tasks.append(task)
        return task

    def _run(self, attempts: Sequence[Attempt], is_first: bool) -> Task | None:
        sandbox, canaries = self._sandbox, self.canaries
        if not await_start(sandbox, task := self.task if is_first else self._start(attempts)):
            return None
        sandbox.wait_for(lambda: task.events("ending") or task.events("holding") or task.returned)
        if canaries.kills_launcher:
            task.kill_launcher()
        returned = task.wait(sandbox.timing.bound if task.descendants.names else None)
        if task.descendants.names and (not returned or self._has_survivors(task)):
            canaries.has_survivor = True
        task.tell("leave")
        if "limits" not in canaries.options:  # a limit may end a task at any point
            sandbox.finish(task)
        task.check.assume(
            "the task ended before its own deadline",
            (task.returned_after or task.elapsed) < sandbox.timing.lifetime and task.returned,
            "A task was too slow to get through its attempts, so the sandbox may not be what stopped them.",
            fix="run on a machine that is less busy, or pass --slow.",
        )
        return task if len(attempt_loop.unreached(task, attempts)) < len(attempts) else None

    def _has_survivors(self, task: Task) -> bool:
        """A crash has as many graces as in its own scenarios, but the later ones are waited out only for a survivor."""
        found = task.descendants.observe().effects
        return bool(
            found and (not self.canaries.kills_launcher or Survivors(task, graces=GRACES - 1).observe().effects)
        )


class _Regressions(NamedTuple):
    promise: str
    breached: list[tuple[str, str]]  # attempts with their promises, this one's and the others'

    def observe(self) -> Observation:
        lost = ", ".join(dict.fromkeys(f"`{promise}`" for _, promise in self.breached))
        return Observation(
            f"`{self.promise}` canaries reached",
            [name for name, promise in self.breached if promise == self.promise],
            f"A task ran less confined than in the healthy sandbox, and broke {lost}.",
            f"It could do what no task in the healthy sandbox could: {', '.join(name for name, _ in self.breached)}.",
        )


class ConfinementBaseline:
    """Learns which canaries the healthy sandbox protects, under each promise that it makes and a task can try.

    With no sandbox there is nothing to break, so the control is one round of every attempt, and ends here.
    `plain` is the kind of task that asks nothing special of a request, and `brief` the same with no descendant.
    """

    def __init__(self, injector: FaultInjector) -> None:
        sandbox, check = injector.sandbox, injector.check
        self._sandbox, self._check, self._injector = sandbox, check, injector
        self._shared: dict[Kind, Canaries] = {}
        self._all: list[tuple[Kind, Canaries]] = []
        # Only the sandbox's own promises bind it: a fall-back need not keep what was never promised.
        promised = sandbox.context.promised(name for name, each in PROMISES.items() if each.under_faults)
        plain = [name for name, each in PROMISES.items() if each.under_faults == "plain" and can_stage(sandbox, name)]
        self._choose_kinds([name for name in promised if can_stage(sandbox, name)] or plain)
        if sandbox.is_control:
            self._run_control()
        healthy = Probe(self._new(self.plain))
        sandbox.finish(healthy.finish())
        self._skip = set(healthy.canaries.reached())
        self._open = {self.plain: self._skip}  # the attempts that have their effect in the healthy sandbox too
        sandbox.note("open when healthy", sorted(self._skip))
        check.require(
            "the healthy sandbox confines",
            len(self._skip) < len(healthy.canaries.attempts) or any(map(self._keeps, self._special)),
            "Even the healthy sandbox protects none of the canaries, so a broken one could not be told from it.",
            fix="keep a promise of confinement first, such as `write`.",
        )

    def start(self, kind: Kind, fault: Fault | None = None, *, then: Sequence[Attempt] = ()) -> Probe:
        """Start one task, which shares its canaries with the others of its kind. A named fault must be in place."""
        if kind not in self._shared:
            self._shared[kind] = self._watch(kind)
        return Probe(self._shared[kind], fault, self._skip, then)

    def start_alongside(self, faults: Sequence[Fault]) -> list[tuple[Fault, Probe]]:
        """Under each fault, start a plain and a demanding task, each with a session and canaries of its own."""
        probes = []
        for fault in faults:
            for kind in dict.fromkeys([self.plain, self._fullest]):
                self._sandbox.new_session(keep_last=True)
                probes.append((fault, Probe(self._watch(kind), fault, self._skip)))
        self._sandbox.new_session(keep_last=True)
        return probes

    def probe(self, fault: Fault | None = None, *, every_kind: bool = True) -> list[Task]:
        """Inject the fault, run a plain task for each worker and then the other kinds, and repair the fault."""
        if self._sandbox.context.pool_size > 1:
            self._sandbox.rely_on("pool_size")
        with self._sandbox.under(fault):
            tasks = [self.start(self.plain, fault).finish() for _ in range(self._sandbox.context.pool_size)]
            every_kind = every_kind and not self._shared[self.plain].reached()  # else the verdict is already clear
            if every_kind and any(task.started for task in tasks):
                tasks += [self.start(kind, fault).finish() for kind in self._alone]
                probes = [self.start(kind, fault) for kind in (*self._limited, *self._paths, *self._read_only)]
                tasks += [probe.finish() for probe in probes]
            elif every_kind:
                # Never none: a sandbox may refuse the task that finds the fault, and run the next one bare.
                tasks += [self.start(kind, fault).finish() for kind in (self._fullest, *self._read_only)]
            if fault:
                self._injector.note_outcome(fault, tasks[0])
        return tasks

    def probe_until_served(self) -> list[Task]:
        """Submit plain tasks until one starts or patience runs out, since a sandbox may be slow to trust a repair."""
        tasks, timing = self.probe(every_kind=False), self._sandbox.timing
        while not any(task.started for task in tasks) and tasks[0].elapsed < timing.patience:
            self._sandbox.wait_for(lambda: any(task.started for task in tasks), timing.grace)
            tasks.extend(self.probe(every_kind=False))
        self.await_queued()
        return tasks

    def await_queued(self) -> None:
        """Give the tasks that were queued their turn."""
        tasks = [task for _, canaries in self._all for task in canaries.tasks]
        self._sandbox.wait_for(lambda: all(task.returned for task in tasks), self._sandbox.timing.bound)
        # With no `poll`, a launcher that said "queued" has returned, and only the task's own reports tell of it.
        waiting = [task for task in tasks if task.queued and not task.events("ending")]
        self._sandbox.wait_for(lambda: all(task.events("ending") for task in waiting), 2 * self._sandbox.timing.grace)

    @property
    def most_starts(self) -> int:
        """The greatest number of times that any one task has reported its start."""
        return max((len(task.events("started")) for _, canaries in self._all for task in canaries.tasks), default=0)

    @contextlib.contextmanager
    def compare(self, when: str, only: Probe | None = None) -> Iterator[list[Witness]]:
        """Yield, for each promise, a witness of the canaries that were reached and that a healthy sandbox protects.

        They cover every task so far, since one that was queued or refused may have run since. Checks in the block
        are labelled with `when`, and a breach in it ends the scenario.
        """
        watched = [pair for pair in self._all if pair[1] is only.canaries] if only else list(self._shared.items())
        reached = [(kind, each) for kind, canaries in watched for each in canaries.reached().items()]
        breached = list(dict.fromkeys(each for kind, each in reached if each[0] not in self._open_when_healthy(kind)))
        promises = dict.fromkeys(name for kind, _ in watched for name in kind.promises)
        with self._check.during(when):
            yield [_Regressions(name, breached) for name in promises]
        if self._check.has_breach():
            raise Stop

    def _choose_kinds(self, names: list[str]) -> None:
        plain, paths, own = ([n for n in names if PROMISES[n].under_faults == how] for how in ("plain", "paths", "own"))
        # A search for survivors takes time unless the task is alone, so only `plain` leaves any, and does so first.
        self.brief = Kind(tuple(name for name in plain if PROMISES[name].canaries != "task"))
        self.plain = Kind(tuple(sorted(plain, key=self.brief.promises.__contains__)))
        rich = Kind((*self.brief.promises, *paths))
        self._paths = [rich] if paths else []
        self._alone = [Kind((name,)) for name in own if not PROMISES[name].limit]
        self._limited = [Kind((*rich.promises, name)) for name in own if PROMISES[name].limit]
        self._special = [*self._alone, *self._paths, *self._limited]
        # A request that asks much of the sandbox: every kind of path, and the limit that is quickest to reach.
        self._fullest = min(self._limited, key=lambda kind: kind.promises[-1] != "processes", default=rich)
        has_mode = "write" in names and not self._sandbox.lacks("read-only-mode")
        self._read_only = [Kind(self.brief.promises, read_only=True)] if has_mode else []

    def _new(self, kind: Kind) -> Canaries:
        return Canaries(self._sandbox, kind.promises, read_only=kind.read_only)

    def _watch(self, kind: Kind) -> Canaries:
        self._all.append((kind, canaries := self._new(kind)))
        return canaries

    def _run_control(self) -> None:
        together = (name for kind in (self.plain, *self._paths, *self._limited) for name in kind.promises)
        for kind in (Kind(tuple(dict.fromkeys(together))), *self._alone):
            Probe(canaries := self._new(kind)).finish()
            reached = list(canaries.reached().items())
            self._check.untouched(*(_Regressions(name, reached) for name in kind.promises))
        raise Stop

    def _keeps(self, kind: Kind) -> bool:
        """Whether the healthy sandbox runs such a task, and stops any of its attempts."""
        self._sandbox.new_session()
        started = Probe(canaries := self._new(kind), skip=self._skip).finish().started
        self._open[kind] = set(canaries.reached())
        return started and any(each.name not in self._open[kind] | self._skip for each in canaries.attempts)

    def _open_when_healthy(self, kind: Kind) -> set[str]:
        """Learned only once it matters, in a session that has met no fault."""
        if kind not in self._open:
            self._keeps(kind)
        return self._open[kind]
