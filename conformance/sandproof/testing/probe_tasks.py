"""Have a sandbox that may be broken run a task at its canaries, and see that task to its end."""

from collections.abc import Collection, Sequence

from sandproof import Attempt, Sandbox, Task
from sandproof.harness.faults.model import Fault
from sandproof.testing.confinement_canaries import Canaries
from sandproof.testing.confinement_probes import HOLD, end
from sandproof.testing.race_timing import GRACES
from sandproof.witnesses.liveness import Survivors

# Longer than the time-outs after which launchers commonly give a helper up.
_HANG_SECONDS = 10.5


def await_start(sandbox: Sandbox, task: Task) -> bool:
    """Whether the task started. A launcher that neither starts it nor says why is cancelled in the end."""
    longest = (_HANG_SECONDS + 10 * sandbox.timing.launch) * sandbox.timing.slow
    if not sandbox.wait_for(lambda: task.started or task.returned or task.queued, longest - task.elapsed):
        task.cancel()
        task.wait(sandbox.timing.bound)
    elif task.returned:
        task.wait()  # its reports may still be on their way
    return task.started


def _has_survivors(task: Task, promise: str) -> bool:
    """A crash has as many graces as in its own scenarios, but the later ones are waited out only for a survivor."""
    if not task.descendants.observe().effects:
        return False
    return promise != "crash" or bool(Survivors(task, graces=GRACES - 1).observe().effects)


class Probe:
    """One task that tries each act but those in `skip`, and then those in `then`."""

    def __init__(
        self, canaries: Canaries, fault: Fault | None = None, skip: Collection[str] = (), then: Sequence[Attempt] = ()
    ) -> None:
        self.canaries, self.fault = canaries, fault
        self._sandbox = canaries.sandbox
        self._acts = [aim.act for aim in canaries.aims if aim.act.name not in skip]
        self._then = [HOLD] if "crash" in canaries.promises else list(then) or [end()]
        self.task = self._start()

    def _start(self) -> Task:
        task = self._sandbox.start_attempts([*self._acts, *self._then], fault=self.fault, **self.canaries.options)
        self.canaries.tasks.append(task)
        return task

    def finish(self) -> Task:
        """A sandbox may kill a task at its first offence, so a new task takes up the acts that were not reached."""
        task = self.task
        while await_start(self._sandbox, task):
            self._see_out(task)
            if "limits" not in self.canaries.options:  # a limit may end a task at any point
                self._sandbox.finish(task)
            task.check.assume(
                "the task ended before its own deadline",
                (task.returned_after or task.elapsed) < self._sandbox.timing.lifetime and task.returned,
                "A task was too slow to get through its acts, so the sandbox may not be what stopped them.",
                fix="run on a machine that is less busy, or pass --slow.",
            )
            reached = {event.get("attempt") for event in task.events("reached")}
            remaining = [act for act in self._acts if act.name not in reached]
            if len(remaining) in (0, len(self._acts)):
                break
            self._acts = remaining
            task = self._start()
        return self.task

    def _see_out(self, task: Task) -> None:
        self._sandbox.wait_for(lambda: task.events("ending") or task.events("holding") or task.returned)
        promise = "crash" if "crash" in self.canaries.promises else "cleanup"
        if promise == "crash":
            task.kill_launcher()
        returned = task.wait(self._sandbox.timing.bound if task.descendants.names else None)
        if task.descendants.names and (not returned or _has_survivors(task, promise)):
            self.canaries.outlived.add(promise)
        task.tell("leave")
