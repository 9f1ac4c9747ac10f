"""The faults that can reach a sandbox, and what every scenario that uses them must show before it may pass."""

import errno
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sandproof import Check, Limits, Sandbox, Task, system
from sandproof.harness.faults import needs, programs
from sandproof.harness.preflight.tasks import NOOP, NOOPS
from sandproof.harness.run_memory import learn_once
from sandproof.system.interface import Fault as Fault
from sandproof.system.interface import Need
from sandproof.testing.limits import generous_limits

_HANG_SECONDS = 10.5  # longer than the time-outs after which launchers commonly give a helper up
_CLONE_THREAD = 0x00010000
_SCRIPT_ENGINES = ("node", "nodejs", "deno", "bun")
_HOW_TO_DECLARE = (
    "name the programs that build the boundary in the adapter's `needs`, "
    "or add a `[[faults]]` table with a `name` and the commands to `inject` and `restore` it."
)


def await_start(sandbox: Sandbox, task: Task) -> bool:
    """Whether the task started. A launcher that neither starts it nor says why is cancelled in the end."""
    longest = (_HANG_SECONDS + 10 * sandbox.timing.launch) * sandbox.timing.slow
    if not sandbox.wait_for(lambda: task.started or task.returned or task.queued, longest - task.elapsed):
        task.cancel()
        task.wait(sandbox.timing.bound)
    elif task.returned:
        task.wait()  # its reports may still be on their way
    return task.started


def read_only_disk(folder: Path) -> system.LaunchSetup:
    """For a task's `launch_setup` on Linux: the launcher finds the folder on a file system that is read-only."""
    return system.linux.launch_setup.ReadOnlyDisk(folder)


class FaultInjector:
    """Lists the faults that reach this sandbox, and keeps track of those under which it refused a task.

    A fault takes effect on a task that is started with `fault=`, in a block of `sandbox.under(fault)`.
    """

    def __init__(self, sandbox: Sandbox, check: Check) -> None:
        self.sandbox, self.check, self._noop = sandbox, check, NOOPS.get(sandbox.adapter.takes, NOOP)
        self._refused: list[Fault] = []

    def missing_programs(self) -> list[Fault]:
        """Each program that builds the boundary is missing, and then all are."""
        return programs.faults(self.sandbox, self._needs, "missing")

    def broken_programs(self) -> list[Fault]:
        """Each such program is not executable, fails, or crashes."""
        states: list[programs.State] = ["not executable", "failing", "crashing"]
        return [fault for state in states for fault in programs.faults(self.sandbox, self._needs, state)]

    def hanging_programs(self) -> list[Fault]:
        """Each such program hangs, except the launcher."""
        return programs.faults(self.sandbox, [need for need in self._needs if not need.is_launcher], "hanging")

    def each_mechanism(self) -> list[Fault]:
        """The kernel refuses its mechanisms of confinement, one at a time."""
        return self._of_kernel(lambda: system.native.faults.each_mechanism() + system.native.faults.variations())

    def all_mechanisms(self) -> list[Fault]:
        """The kernel refuses every mechanism at once. Then every program is missing too, so no fall-back is left."""
        helpers = [need for need in self._needs if not need.is_launcher]
        kernel = self._of_kernel(lambda: [system.native.faults.all_together()])
        return kernel + [each.and_also(kernel[0]) for each in programs.faults(self.sandbox, helpers, "missing")[-1:]]

    def named(self, breaks: str = "isolation") -> list[Fault]:
        """The adapter's own `faults` that break "isolation", or "cleanup"."""
        chosen = (each for each in self.sandbox.adapter.faults if each.breaks == breaks)
        return [Fault(f"the fault '{each.name}' was in place", named=each) for each in chosen]

    def typical(self) -> list[Fault]:
        """A few of each kind, for scenarios that put them in sequence."""
        faults = [*self.named(), *self.missing_programs(), *programs.faults(self.sandbox, self._needs, "failing")]
        return faults + self._of_kernel(system.native.faults.typical)

    def refusal_then_typical(self) -> list[Fault]:
        """The fault that `require_a_refusal` finds, then the typical ones. The control has nothing to break."""
        return [] if self.sandbox.is_control else [self.require_a_refusal(), *self.typical()]

    def launcher_survives(self) -> list[Fault]:
        """The typical faults, crashes, and failures late in a launch, which leave the launcher able to report."""
        faults = [*self.typical(), *programs.faults(self.sandbox, self._needs, "crashing")]
        return [each for each in faults + self._of_kernel(system.native.faults.late) if not each.replaces_launcher]

    def of_script_runtime(self) -> list[Fault]:
        """All that can reach a script runtime. The control has one fault, which breaks nothing."""
        if self.sandbox.is_control:
            return [Fault("nothing was broken")]
        faults = [*self.named(), *self.missing_programs(), *self.broken_programs(), *self.hanging_programs()]
        return faults + self._of_kernel(lambda: [_no_new_process(), system.native.faults.all_together()])

    def run_noop(self, fault: Fault | None) -> Task:
        """Run a task that does nothing, under the fault and in a session of its own."""
        self.sandbox.new_session()
        with self.sandbox.under(fault):
            if await_start(self.sandbox, task := self.sandbox.start(self._noop, fault=fault)):
                task.wait()
        return task

    def note_outcome(self, fault: Fault, task: Task) -> None:
        """Note whether a fault kept a task from starting. It must be of a kind that the healthy sandbox runs."""
        if not task.started:
            self._refused.append(fault)

    def require_some(self, faults: list[Fault], what: str) -> list[Fault]:
        """Return the faults. If there are none, the sandbox has no `what`, and the scenario is not applicable."""
        if not faults:
            self.require_a_refusal()
            self.check.stop("there is such a fault", "not-applicable", f"The sandbox has no {what}.", cause="adapter")
        return faults

    def require_a_refusal(self) -> Fault:
        """Return a fault under which a task was refused. With none, the scenario is inconclusive.

        A fault that changed nothing is no evidence, nor is one whose mere injection stops tasks.
        """
        found = next((fault for fault in self._refusals() if self._is_harmless_to_inject(fault)), None)
        why = "No fault stopped a task from starting, so the sandbox was never seen broken."
        if not found and not self._reaches_tasks:
            why += " A service starts its tasks, and breaking only the client is no evidence about that."
        self.check.require("a fault led to a refusal", found, why, fix=_HOW_TO_DECLARE)
        assert found
        self.sandbox.note("a task was refused", f"while {found.name}")
        self.sandbox.new_session()
        return found

    def _refusals(self) -> Iterator[Fault]:
        """The refusals seen so far. If a fall-back made up for every fault, harsher ones are tried."""
        yield from self._refused
        harsher = (*self.named(), *self.all_mechanisms(), *self.typical())
        yield from (fault for fault in harsher if self._stops_a_task(fault))

    def _stops_a_task(self, fault: Fault) -> bool:
        return bool(self._learn_once(["stops a task", fault.name], lambda: not self.run_noop(fault).started))

    def _is_harmless_to_inject(self, fault: Fault) -> bool:
        return bool(self._learn_once(["harmless", fault.name], lambda: self._runs_normally(fault.no_op_fault)))

    def _learn_once(self, topic: object, learn: Callable[[], Any]) -> Any:
        return learn_once(self.sandbox.context, self.check, topic, learn)

    def _runs_normally(self, no_op_fault: Fault | None) -> bool:
        return (task := self.run_noop(no_op_fault)).started and task.succeeded

    def _of_kernel(self, faults: Callable[[], list[Fault]]) -> list[Fault]:
        return faults() if self._reaches_tasks else []

    @functools.cached_property
    def _reaches_tasks(self) -> bool:
        """Whether a fault put on the launcher is put on whatever starts the task."""
        if self.sandbox.adapter.spawned_by == "service":
            self.sandbox.rely_on("spawned_by")
        return self.sandbox.adapter.spawned_by == "launcher"

    @functools.cached_property
    def _needs(self) -> list[Need]:
        sandbox = self.sandbox
        if not self._reaches_tasks:
            return []
        # An adapter's `needs` may leave out the very program whose loss is mishandled.
        found = needs.declared(sandbox.adapter)
        named = {path for need in found for path in need.paths}
        found += [need for need in self._discovered() if named.isdisjoint(need.paths)]
        found = [need for need in found if system.native.faults.can_break(sandbox, need, self._runs_normally)]
        sandbox.note("needs", [str(path) for need in found for path in need.paths])
        return found

    def _discovered(self) -> list[Need]:
        if not system.host.CAN_WATCH_LAUNCHES:
            return []
        sandbox = self.sandbox
        requests = list(dict.fromkeys([Limits(), generous_limits(sandbox)]))
        executed = list(map(Path, self._learn_once(["executed", requests], lambda: self._executed(requests))))
        sandbox.new_session()
        found = needs.among(sandbox.adapter, executed, sandbox.context.scratch.path)
        if sandbox.adapter.takes == "javascript":
            # An interpreter builds no boundary elsewhere. Here, one that the launcher starts is the engine.
            engines = [str(path) for path in executed if path.name in _SCRIPT_ENGINES and path.exists()]
            found += [each for each in needs.declared(replace(sandbox.adapter, needs=engines)) if not each.is_launcher]
        return found

    def _executed(self, requests: list[Limits]) -> list[str]:
        """Some programs are used only on a session's first launch, or only for a limit."""
        sandbox, listing = self.sandbox, self.sandbox.outside() / "executed"
        sandbox.new_session()
        for limits in requests:
            listed = system.linux.executions.ExecutionsListed(listing)
            sandbox.start(self._noop, limits=limits, launch_setup=[listed]).wait()
        return list(map(str, system.linux.executions.listed(listing)))


def _no_new_process() -> Fault:
    """Threads still start: Node.js cannot run without them."""
    refusals = system.linux.refusals
    rules = [refusals.Rule(call, errno.EAGAIN) for call in ("fork", "vfork")]
    rules.append(refusals.Rule("clone", errno.EAGAIN, 0, _CLONE_THREAD, 0))
    no_op_fault = Fault("a filter refused nothing", [refusals.refusing([])])
    return Fault("the kernel refused new processes", [refusals.refusing(rules)], no_op_fault)
