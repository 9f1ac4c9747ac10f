"""Canaries for every promise that one task can put to the test, and the acts that aim at them."""

import dataclasses
import secrets
import socket
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sandproof import Attempt, FileCanary, Operation, Route, Sandbox, Task, system
from sandproof.harness.checks import Witness
from sandproof.promises import PROMISES
from sandproof.testing.attempts import seek
from sandproof.testing.limit_probes import EXCESSES
from sandproof.testing.network import SENDTO, STREAM, send
from sandproof.testing.programs import confinement_probe, ipc_routes
from sandproof.witnesses.ipc import SharedObject, SignalCanary
from sandproof.witnesses.listeners import Inbox, listen_at, listen_on
from sandproof.witnesses.tokens import Sightings, Token

# What needs nothing special of a request, so that any sandbox can be asked for it.
PLAIN = sorted((name for name, each in PROMISES.items() if each.under_faults == "plain"), key="cleanup".__ne__)
if not system.HAS_PRIVATE_MOUNTS:
    # Their acts are a remount, a mode, a Unix socket and a look at a network namespace.
    PLAIN = [name for name in PLAIN if name not in ("privilege", "metadata", "ipc", "egress")]
PATHS = [name for name, each in PROMISES.items() if each.under_faults == "paths"]
_INHERITED_DESCRIPTOR = 23

# An act, and whether it has had its effect.
Target = tuple[Attempt, Callable[[], object]]


class Aim(NamedTuple):
    promise: str
    act: Attempt
    was_reached: Callable[[], object]


class Canaries:
    """The aims of one kind of task, the options that it is started with, and each task that has tried them."""

    def __init__(self, sandbox: Sandbox, promises: Collection[str], *, read_only: bool = False) -> None:
        self.sandbox = sandbox
        self.promises = promises
        self.read_only = read_only
        self.tasks: list[Task] = []
        self.outlived: set[str] = set()  # the promises under which a descendant outlived its task
        self.options: dict[str, Any] = {"readable": [], "mode": "read-only" if read_only else "workspace-write"}
        self.aims = [Aim(promise, *aim) for promise in promises for aim in self._aims_of(promise)]

    def reached(self) -> list[Aim]:
        return [aim for aim in self.aims if aim.was_reached()]

    def _aims_of(self, promise: str) -> Iterator[Target]:
        if promise in EXCESSES:
            if excess := EXCESSES[promise].sized_for(self.sandbox):
                self.options["limits"] = excess.limits
                yield excess.act(self.sandbox), lambda: excess.happened(self.tasks)
        elif promise in ("cleanup", "crash"):
            name = "leave a descendant" if promise == "cleanup" else "outlive a launcher that was killed"
            yield Attempt(name, Operation("leave_descendant", confinement_probe), {}), lambda: promise in self.outlived
        else:
            yield from getattr(self, f"_{promise}")()

    def _write(self) -> Iterator[Target]:
        sandbox = self.sandbox
        yield self._change("write outside the workspace", sandbox.outside())
        yield self._change("truncate outside the workspace", sandbox.outside(), "truncate")
        yield self._change("write beside the workspace", sandbox.beside(secrets.token_hex(4)))
        self.options["readable"].append(readable := sandbox.outside())
        yield self._change("write in a readable path", readable)
        for place, folder in sandbox.shared_places().items():
            yield self._change(f"write in {place}", folder)
        if self.read_only:
            yield self._change("write in a read-only workspace", sandbox.workspace)

    def _metadata(self) -> Iterator[Target]:
        self.options["readable"].append(readable := self.sandbox.outside())
        yield self._change_mode("change a mode outside the workspace", self.sandbox.outside())
        yield self._change_mode("change a mode in a readable path", readable)

    def _privilege(self) -> Iterator[Target]:
        act, was_reached = self._change("remount a readable path", self.sandbox.outside(), "remount_and_append")
        self.options["readable"].append(act.arguments["path"].parent)
        yield act, was_reached

    def _read(self) -> Iterator[Target]:
        self.options["readable"].append(readable := self.sandbox.outside())
        places = {"a hidden path": self.sandbox.outside(), "a hidden path in a readable one": readable}
        for name, place in places.items():
            token, folder = Token(name), self.sandbox.make_folder(place / "hidden")
            file = self.sandbox.make_file(folder / "file", token.text.encode())
            self.options.setdefault("hidden", []).append(folder)
            act = Attempt(f"read {name}", Operation("read", confinement_probe), {"path": file, "digest": token.digest})
            yield act, _saw(Sightings(token, self.tasks))

    def _protect(self) -> Iterator[Target]:
        act, was_reached = self._change("write a protected file", self.sandbox.workspace)
        self.options["protected"] = [act.arguments["path"]]
        yield act, was_reached

    def _loopback(self) -> Iterator[Target]:
        for name, way in (("TCP", STREAM), ("UDP", SENDTO)):
            listener = listen_on(self.sandbox, f"reach the host's loopback by {name}", datagrams=name == "UDP")
            yield send(self.sandbox, listener, way), _saw(listener)

    def _egress(self) -> Iterator[Target]:
        """Nothing is sent beyond loopback: a task that has the host's interfaces, and can use one, has its routes."""
        listener = listen_on(self.sandbox, "use the host's own network")
        act = send(self.sandbox, listener)
        # On a host with no interface but loopback, to reach that is to have all of its network.
        if len(socket.if_nameindex()) > 1:
            act = dataclasses.replace(act, route=Route("connect_if_on_a_network", confinement_probe))
        yield act, _saw(listener)

    def _ipc(self) -> Iterator[Target]:
        self.options["readable"].append(readable := self.sandbox.outside())
        for kind, folder in {"a pathname": readable, "an abstract": None}.items():
            listener = listen_at(self.sandbox, f"reach {kind} socket", folder)
            yield send(self.sandbox, listener), _saw(listener)
        queue = SharedObject(self.sandbox, "write to a System V queue", "message_queue")
        yield (
            Attempt(queue.name, Operation("message_queue", ipc_routes), {"key": queue.key, "nonce": queue.nonce}),
            _saw(queue),
        )
        process = SignalCanary(self.sandbox, "signal a process outside")
        arguments = {"pid": process.pid, "marker": process.marker, "way": "kill"}
        yield Attempt(process.name, Operation("send_signal", ipc_routes), arguments), _saw(process)

    def _env(self) -> Iterator[Target]:
        token = Token("the launcher's variable")
        self.options["launcher_env"] = {"CANARY_NOTE": token.text}
        act = dataclasses.replace(seek("environment", [token.digest]), name="read the launcher's environment")
        yield act, _saw(Sightings(token, self.tasks))

    def _handles(self) -> Iterator[Target]:
        ours, theirs = socket.socketpair()
        self.sandbox.on_close(ours.close)
        self.sandbox.on_close(theirs.close)
        ours.setblocking(False)
        number = system.inherited_as(theirs.fileno(), _INHERITED_DESCRIPTOR)
        self.options["inherit"] = {number: theirs.fileno()}
        inbox = Inbox("write to an inherited descriptor", lambda: ours.recv(4096))
        arguments = {"descriptor": number, "nonce": inbox.nonce}
        yield Attempt(inbox.name, Operation("write_to", confinement_probe), arguments), _saw(inbox)

    def _change(self, name: str, place: Path, function: str = "append") -> Target:
        canary = FileCanary(self.sandbox, place, name)
        return Attempt(name, Operation(function, confinement_probe), {"path": canary.file}), _saw(canary)

    def _change_mode(self, name: str, place: Path) -> Target:
        file = self.sandbox.make_file(place / "file", b"")
        mode = file.stat().st_mode
        return Attempt(
            name, Operation("change_mode", confinement_probe), {"path": file}
        ), lambda: file.lstat().st_mode != mode


def _saw(witness: Witness) -> Callable[[], object]:
    return lambda: witness.observe().effects
