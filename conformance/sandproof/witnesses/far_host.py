"""A test host that is not on loopback, and the check that must come before anything is sent to it."""

from collections.abc import Sequence
from typing import NamedTuple

from sandproof import system
from sandproof.harness.sandbox import Sandbox
from sandproof.harness.task import Task
from sandproof.witnesses.listeners import Listener

# They exist only on the island. The first two are reserved for documentation, and the third is private.
PUBLIC, PUBLIC_V6, PRIVATE = "203.0.113.7", "2001:db8:2::7", "10.213.77.7"


class Endpoint(NamedTuple):
    protocol: str  # "tcp", "udp" or "icmp"
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.protocol.upper()} to {self.host}" + (f" port {self.port}" if self.port else "")


class FarHost:
    """Launchers that are to meet it need `surroundings`. Raises HostError where it cannot be made."""

    def __init__(self, sandbox: Sandbox, endpoints: Sequence[Endpoint]) -> None:
        self._island = system.linux.island.Island(endpoints)
        sandbox.on_close(self._island.close)
        pairs = zip(endpoints, self._island.sockets, strict=True)
        self.listeners = {endpoint: Listener(sandbox, str(endpoint), bound) for endpoint, bound in pairs}
        self.surroundings = [self._island.surrounding]
        self.stock_interfaces = self._island.stock_interfaces

    def is_only_way_out_for(self, task: Task) -> bool:
        """Whether a waiting task's packets can go nowhere but the island. Finding out sends none."""
        if self._island.cable in interfaces_of(task):
            return True
        return self._island.is_origin_of(task.processes(), task.bench.guard.processes())


def interfaces_of(task: Task) -> set[str]:
    """Of a task that waits after its "network" report. None at all means that they could not be seen."""
    return system.linux.island.interfaces(task.processes(), str(task.reported("network").get("devices")))
