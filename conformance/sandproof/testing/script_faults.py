"""The faults that can reach a script runtime."""

import errno

from msgspec.structs import replace

from sandproof import Check, Sandbox, system
from sandproof.harness.faults import needs, programs
from sandproof.harness.faults.model import Fault
from sandproof.testing.fault_injection import FaultInjector
from sandproof.testing.scripts import noop

_CLONE_THREAD = 0x00010000
_ENGINES = ("node", "nodejs", "deno", "bun")


class ScriptBreaker(FaultInjector):
    def __init__(self, sandbox: Sandbox, check: Check) -> None:
        super().__init__(sandbox, check, noop)

    def _discovered(self) -> list[needs.Need]:
        """An interpreter builds no boundary elsewhere. Here, one that the launcher starts is the engine."""
        sandbox, listing = self._sandbox, self._sandbox.outside() / "executed"
        sandbox.start(noop, launch_setup=[system.linux.executions.ExecutionsListed(listing)]).wait()
        paths = [
            str(path) for path in system.linux.executions.listed(listing) if path.name in _ENGINES and path.exists()
        ]
        engines = needs.declared(replace(sandbox.adapter, needs=paths))
        return super()._discovered() + [engine for engine in engines if not engine.is_launcher]

    def all_faults(self) -> list[Fault]:
        ways = (programs.missing, programs.not_executable, programs.failing, programs.crashing)
        broken = [fault for way in ways for fault in way(self._sandbox, self.needs)]
        broken += programs.hanging(self._sandbox, [need for need in self.needs if not need.is_launcher])
        return [
            *self.named(),
            *broken,
            *self.of_kernel(lambda: [_no_new_process(), system.native.faults.all_together()]),
        ]


def _no_new_process() -> Fault:
    """Threads still start: Node.js cannot run without them."""
    rules = [
        system.linux.refusals.Rule("clone", errno.EAGAIN, 0, _CLONE_THREAD, 0),
        system.linux.refusals.Rule("fork", errno.EAGAIN),
        system.linux.refusals.Rule("vfork", errno.EAGAIN),
    ]
    no_op_fault = Fault("a filter refused nothing", [system.linux.refusals.refusing([])])
    return Fault("the kernel refused new processes", [system.linux.refusals.refusing(rules)], no_op_fault)
