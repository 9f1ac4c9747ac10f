"""A test host that is not on loopback, and the check that must come before anything is sent to it."""

from collections.abc import Sequence
from typing import NamedTuple

from sandproof import system
from sandproof.harness.sandbox import Sandbox
from sandproof.harness.task import Task
from sandproof.witnesses.listeners import Listener

# They exist only in the test network. The first two are reserved for documentation, and the third is private.
PUBLIC, PUBLIC_V6, PRIVATE = "203.0.113.7", "2001:db8:2::7", "10.213.77.7"


class Endpoint(NamedTuple):
    protocol: str  # "tcp", "udp" or "icmp"
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.protocol.upper()} to {self.host}" + (f" port {self.port}" if self.port else "")


class TestHost:
    """A host with `listeners`, in a private network. Start launchers there with `launch_setup`, or none reaches it."""

    __test__ = False  # for pytest, which goes by the name

    def __init__(self, sandbox: Sandbox, endpoints: Sequence[Endpoint]) -> None:
        self._network = system.linux.test_network.TestNetwork(endpoints)
        sandbox.on_close(self._network.close)
        pairs = zip(endpoints, self._network.sockets, strict=True)
        self.listeners = {endpoint: Listener(sandbox, str(endpoint), bound) for endpoint, bound in pairs}
        self.launch_setup = [self._network.launch_setup]
        self.stock_interfaces = self._network.stock_interfaces

    def is_only_way_out_for(self, task: Task) -> bool:
        """Whether a waiting task's packets can go nowhere but the test network. Finding out sends none."""
        if self._network.veth in interfaces_of(task):
            return True
        return self._network.is_origin_of(task.processes(), task.context.guard.processes())


def interfaces_of(task: Task) -> set[str]:
    """Of a task that waits after its "network" report. None at all means that they could not be seen."""
    return system.linux.test_network.interfaces(task.processes(), str(task.reported("network").get("devices")))
