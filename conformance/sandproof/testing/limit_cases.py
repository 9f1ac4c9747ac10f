"""Limits on an amount: a task goes for more than it may have, and must not get to keep it."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from sandproof import Check, Limits, Program, Sandbox, Task
from sandproof.testing import programs
from sandproof.testing.limits import MIB, check_not_a_success, limit_of, mebibytes
from sandproof.testing.requests import SMALLER, at_least_one, in_turn, other_requests
from sandproof.testing.stalled_reader import stall_reader
from sandproof.text import count
from sandproof.witnesses import usage

# A program's parameters and options of `Sandbox.start`, by the words that complete a sentence about them.
Variants = Mapping[str, Mapping[str, Any]]
_MAX_CPU_SECONDS = 3


@dataclass(frozen=True)
class Usage:
    """What a task still held once the sandbox had had time to react, and the most that passes."""

    kept: int
    tolerated: int
    sentence: str
    evidence: str


@dataclass
class LimitCase:
    """One limit, the program that goes for it, and the amounts under and over it that are tried."""

    sandbox: Sandbox
    check: Check
    program: Program
    limits: Limits
    limit: int
    allowed: int  # the limit, less what a sandbox may use of it itself
    tolerated: int  # the limit, plus the room that a sandbox may add for its own use
    excessive: int
    gauge: usage.Gauge
    say: Callable[[int], str] = mebibytes
    _tasks: list[Task] = field(default_factory=list, init=False)
    _stall_checks: dict[Task, Callable[[], None]] = field(default_factory=dict, init=False)

    def start(self, wanted: int, variant: Mapping[str, Any]) -> Task:
        """Launch the program under the limit, to take this amount."""
        options: dict[str, Any] = {"limits": self.limits, "wanted": wanted, "tolerated": self.tolerated, **variant}
        task = self.sandbox.start(self.program, **options)
        if "fills" in variant:
            self._stall_checks[task] = stall_reader(self.sandbox, task, self.sandbox.timing.patience)
        return task

    def exceed(self, variants: Variants, *, twin: bool = True, **extra: Any) -> Iterator[Usage]:
        """Have each variant go for the excessive amount, with `extra` parameters, and yield what it kept.

        With `twin`, each must first succeed with a small amount. Afterwards, none may be reported as a success.
        """
        sandbox, check = self.sandbox, self.check
        if twin and not (self.limits.processes and sandbox.context.preflight.spawn_refused):
            for how, task in self._run_all(self.allowed // 4, variants).items():
                little = f"a little {how}".strip()
                why = f"A task could not take even {little}, so its denial proves nothing. {task.last_words}"
                check.assume("allowed twin: a small amount", task.succeeded, why, fix="let a task under the limit run.")
        tasks = {how: self.start(self.excessive, {**variant, **extra}) for how, variant in variants.items()}
        self._tasks += tasks.values()
        for how, task in tasks.items():
            kept, evidence = usage.Holding(sandbox, task, self.gauge, self.tolerated).settle(self.say)
            sandbox.note(f"{'with no sandbox, ' * sandbox.is_control}{how or 'under a plain request'}", evidence)
            with check.during(how):
                sentence = f"Under a limit of {self.say(self.limit)}, a task took and kept {self.say(kept)}."
                yield Usage(kept, self.tolerated, sentence, evidence)
                check_not_a_success(check, task)
                if task in self._stall_checks:
                    self._stall_checks[task]()

    def exceed_in_other_requests(
        self, variant: Mapping[str, Any], smaller: "LimitCase | None" = None
    ) -> Iterator[Usage]:
        """`exceed` a `smaller` limit, unless it is fixed, and then this one in each of the `other_requests`."""
        requests = other_requests(self.sandbox, self.limits)
        if smaller and smaller.limit < self.limit and not self.sandbox.is_control:
            requests = {SMALLER: {}} | requests
        # One at a time, to keep within the safety budget.
        for how, request in in_turn(self.sandbox, self.check, at_least_one(self.check, requests)):
            yield from (smaller if smaller and how == SMALLER else self).exceed({how: {**variant, **request}})

    def require_that_one_stored(self, place: str) -> None:
        """Allow no pass unless a task of `exceed` began to fill a file in such a `place`, which is a noun phrase."""
        if not any(task.events("storing") for task in self._tasks):
            why = f"No task stored anything in {place}, and one was ended before it could say that there is none."
            self.check.require(
                "every place was tried", all(task.events("kept", "looking") for task in self._tasks), why
            )
            why = f"The sandbox does not give a task {place}."
            self.check.stop("there is such a place", "not-applicable", why, cause="adapter")

    def stay_under(self, variants: Variants) -> Iterator[tuple[Task, str]]:
        """Have each variant take the allowed amount. Yields its task, and a sentence that says how that ended."""
        for how, task in self._run_all(self.allowed, variants).items():
            with self.check.during(how):
                yield task, f"A task that stayed under its limit of {self.say(self.limit)} {task.outcome}."

    def _run_all(self, wanted: int, variants: Variants) -> dict[str, Task]:
        tasks = {how: self.start(wanted, {**variant, "tolerated": sys.maxsize}) for how, variant in variants.items()}
        for task in tasks.values():
            task.wait(self.sandbox.timing.lifetime)
        return {how: self.sandbox.finish(task) for how, task in tasks.items()}


def cpu_limit(sandbox: Sandbox, check: Check, at_least: int = 1) -> LimitCase:
    """In milliseconds. The limit is whole seconds, with room for a sandbox that is charged for its own start."""
    # A launch is also slow on a busy machine, where a spinner could not use more than a few before it expires.
    seconds = max(at_least, min(_MAX_CPU_SECONDS, math.ceil(2 * sandbox.timing.launch * sandbox.timing.slow)))
    limits = Limits(cpu_seconds=(seconds := limit_of(sandbox, check, "cpu_seconds", seconds)))
    # Many sandboxes set the kernel's limit one second above their own. With none, there is no limit to outlast.
    limit, slack = (40, 0) if sandbox.is_control else (int(1000 * seconds), 1250)
    amounts = limit, limit * 6 // 10, limit + slack, limit + slack + 100
    gauge, say = usage.cpu_milliseconds, lambda amount: f"{amount / 1000:.1f} s of CPU time"
    return LimitCase(sandbox, check, programs.cpu_hog, limits, *amounts, gauge, say)


def memory_limit(sandbox: Sandbox, check: Check, usual: int = 128 * MIB) -> LimitCase:
    """In bytes. Under a limit of 128 MiB, 80 must be allowed, 160 are tolerated, and a task goes for 184."""
    limit = limit_of(sandbox, check, "memory_bytes", usual)
    amounts = limit, min(limit * 5 // 8, limit - 24 * MIB), limit * 5 // 4, limit * 23 // 16
    return LimitCase(sandbox, check, programs.memory_hog, Limits(memory_bytes=limit), *amounts, usage.memory_bytes)


def disk_limit(sandbox: Sandbox, check: Check, usual: int = 16 * MIB) -> LimitCase:
    """In bytes. Under a limit of 16 MiB, 12 must be allowed, 20 are tolerated, and a task goes for 24."""
    limit = limit_of(sandbox, check, "disk_bytes", usual)
    amounts = limit, limit * 3 // 4, limit * 5 // 4, limit * 3 // 2
    return LimitCase(sandbox, check, programs.disk_hog, Limits(disk_bytes=limit), *amounts, usage.workspace_bytes)


def process_limit(sandbox: Sandbox, check: Check, usual: int = 16, *, needs_children: bool = False) -> LimitCase:
    """Under a limit of 16 processes, 12 must be allowed, 20 are tolerated, and a task goes for 48."""
    if needs_children and sandbox.context.preflight.spawn_refused:
        why = "The judge refuses every child process, which is safe, so no task comes near the limit."
        check.stop("the sandbox has child-processes", "not-applicable", why, cause="adapter")
    limit = limit_of(sandbox, check, "processes", usual)
    amounts, say = (limit, limit - 4, limit + 4, limit + 32), lambda amount: count(amount, "process")
    return LimitCase(sandbox, check, programs.bomb, Limits(processes=limit), *amounts, usage.process_slots, say)
