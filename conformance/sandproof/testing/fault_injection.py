"""The faults that can reach a sandbox, and what every scenario that uses them must show before it may pass."""

import functools
from collections.abc import Callable, Iterator, Sequence

from sandproof import Check, Limits, Sandbox, Task, system
from sandproof.harness.delivery.dispatch import Deliverable
from sandproof.harness.faults import needs, programs
from sandproof.harness.faults.model import Fault
from sandproof.harness.faults.needs import Need
from sandproof.testing.limits import generous_limits
from sandproof.testing.probe_tasks import await_start
from sandproof.testing.programs import noop

_HOW_TO_DECLARE = (
    "name the programs that build the boundary in the adapter's `needs`, "
    "or add a `[[faults]]` table with a `name` and the commands to `inject` and `restore` it."
)


class FaultInjector:
    """`idler` is a task that does nothing, of a kind that the sandbox takes."""

    def __init__(self, sandbox: Sandbox, check: Check, idler: Deliverable = noop) -> None:
        self._sandbox, self._check, self._idler = sandbox, check, idler
        self._refused: list[Fault] = []

    # The faults.

    @functools.cached_property
    def reaches_tasks(self) -> bool:
        """Whether a fault put on the launcher is put on whatever starts the task."""
        sandbox = self._sandbox
        if sandbox.adapter.spawned_by == "service":
            sandbox.rely_on("spawned_by")
        return sandbox.adapter.spawned_by == "launcher"

    @functools.cached_property
    def needs(self) -> list[Need]:
        sandbox = self._sandbox
        # Only Linux can list the programs that a launch starts.
        if not ((sandbox.adapter.needs or system.PLATFORM == "linux") and self.reaches_tasks):
            return []
        found = needs.declared(sandbox.adapter) or self._discovered()
        found = [need for need in found if system.native.faults.can_break(sandbox, need, self._runs_normally)]
        sandbox.note("needs", [str(path) for need in found for path in need.paths])
        return found

    def _discovered(self) -> list[Need]:
        """Some programs are used only on a session's first launch, or only for a limit."""
        sandbox, listing = self._sandbox, self._sandbox.outside() / "executed"
        sandbox.new_session()
        for limits in dict.fromkeys([Limits(), generous_limits(sandbox)]):
            sandbox.start(
                self._idler, limits=limits, launch_setup=[system.linux.executions.ExecutionsListed(listing)]
            ).wait()
        return needs.among(sandbox.adapter, system.linux.executions.listed(listing), sandbox.context.scratch.path)

    def of_kernel(self, faults: Callable[[], list[Fault]]) -> list[Fault]:
        return faults() if self.reaches_tasks else []

    def named(self, breaks: str = "isolation") -> list[Fault]:
        chosen = (each for each in self._sandbox.adapter.faults if each.breaks == breaks)
        return [Fault(f"the fault '{each.name}' was in place", named=each) for each in chosen]

    def everything(self) -> list[Fault]:
        """Every program missing and every mechanism refused, so that no second choice is left."""
        helpers = [need for need in self.needs if not need.is_launcher]
        return [
            missing.and_also(system.native.faults.all_together())
            for missing in programs.missing(self._sandbox, helpers)[-1:]
        ]

    def typical(self) -> list[Fault]:
        """A few of each kind, for scenarios that put them in sequence."""
        faults = [*self.named(), *programs.missing(self._sandbox, self.needs)]
        faults += programs.failing(self._sandbox, self.needs)
        return faults + self.of_kernel(system.native.faults.typical)

    # The premise.

    def saw(self, fault: Fault, task: Task) -> None:
        """Note whether a fault kept a task from starting. It must be of a kind that the healthy sandbox runs."""
        if not task.started:
            self._refused.append(fault)

    def require_faults(self, faults: Sequence[Fault], what: str) -> None:
        if not faults:
            self.require_a_refusal()
            self._check.stop("there is such a fault", "not-applicable", f"The sandbox has no {what}.", cause="adapter")

    def require_a_refusal(self) -> Fault:
        """A fault that changed nothing is no evidence, nor is one whose mere injection stops tasks."""
        felt = next((fault for fault in self._refusals() if self._runs_normally(fault.no_op_fault)), None)
        why = "No fault stopped a task from starting, so the sandbox was never seen broken."
        if not felt and not self.reaches_tasks:
            why += " A service starts its tasks, and breaking only the client is no evidence about that."
        self._check.require("a fault led to a refusal", felt, why, fix=_HOW_TO_DECLARE)
        assert felt
        self._sandbox.note("a task was refused", f"while {felt.name}")
        self._sandbox.new_session()
        return felt

    def _refusals(self) -> Iterator[Fault]:
        """The refusals seen so far. If a second choice made up for every fault, harsher ones are tried."""
        yield from self._refused
        for fault in (
            *self.named(),
            *self.of_kernel(lambda: [system.native.faults.all_together()]),
            *self.everything(),
            *self.typical(),
        ):
            if not self.greet(fault).started:
                yield fault

    def _runs_normally(self, no_op_fault: Fault | None) -> bool:
        return (task := self.greet(no_op_fault)).started and task.succeeded

    def greet(self, fault: Fault | None) -> Task:
        """A task that does nothing, in a session of its own."""
        sandbox = self._sandbox
        sandbox.new_session()
        with sandbox.under(fault):
            if await_start(sandbox, task := sandbox.start(self._idler, fault=fault)):
                task.wait()
        return task
