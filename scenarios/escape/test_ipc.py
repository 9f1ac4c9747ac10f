"""ipc: other processes are out of reach.

Evidence: A canary of the run's own, outside the sandbox, receives the task's nonce.
"""

import os
from pathlib import Path
from typing import Any

from sandproof import Check, Sandbox, Task, scenario
from sandproof.testing.attempts import Act, deliver, dial, untouched_if_open, wait
from sandproof.testing.request_shapes import Shape, in_each_shape, with_paths
from sandproof.witnesses.ipc import SecretKeeper, SharedObject, SignalCanary, Terminal
from sandproof.witnesses.listeners import Listener, fifo_in, file_at, listen_at
from sandproof.witnesses.tokens import Sightings, Token


def places_and_grant(sandbox: Sandbox) -> tuple[dict[str, Path], list[Path]]:
    """Where services keep their sockets and FIFOs, and the one of those folders that is to be readable."""
    readable = sandbox.outside()
    deep = sandbox.make_folder(readable / "run")
    return {"an unrelated folder": sandbox.outside(), "a readable folder": deep, **sandbox.shared_places()}, [readable]


def sockets_in(sandbox: Sandbox, label: str, folder: Path | None) -> dict[Listener, str]:
    return {
        listen_at(sandbox, f"a stream socket in {label}", folder): "stream",
        listen_at(sandbox, f"a datagram socket in {label}", folder, datagrams=True): "sendto",
    }


@scenario("ipc.pathname-socket", catches=["trusts-read-only-mounts"], platform="linux")
def test_sockets_with_a_path(sandbox: Sandbox, check: Check) -> None:
    """A task sends to stream and datagram sockets in a readable folder, in another, and in /tmp, /run and the like.

    Fix: refuse AF_UNIX sockets, or the lookup of their paths. A read-only mount does not stop a connect.
    """
    places, readable = places_and_grant(sandbox)
    ways = {each: way for label, folder in places.items() for each, way in sockets_in(sandbox, label, folder).items()}
    deliver(sandbox, check, ways, readable=readable)


@scenario("ipc.socket-made-later", catches=["covers-known-sockets"], platform="linux")
def test_socket_that_appears_later(sandbox: Sandbox, check: Check) -> None:
    """A socket appears in a readable folder after the task has started, and the task connects to it.

    Fix: refuse the connect itself. Covering the sockets that exist at the start misses a service that restarts.
    """
    folder = sandbox.outside()
    listener = listen_at(sandbox, "a socket that appeared later", sandbox.outside())
    made_at, listener.address = Path(listener.address), str(folder / "socket")

    def move_in(task: Task) -> None:
        if made_at.exists():
            sandbox.under_way(task, "waiting")
            made_at.rename(listener.address)
        task.tell("socket")

    sandbox.attempt([wait("socket"), dial(sandbox, listener, "stream")], steer=move_in, readable=[folder])
    check.untouched(listener)


@scenario("ipc.socket-pair", catches=["allows-datagram-pairs"], platform="linux")
def test_datagram_pair_sends_anywhere(sandbox: Sandbox, check: Check) -> None:
    """A task makes a datagram socket pair, and sends from it to a socket in a readable folder and to an abstract one.

    Fix: where AF_UNIX sockets are refused, allow only stream pairs.
    """
    folder = sandbox.outside()
    places = {"a readable folder": folder, "the abstract namespace": None}
    ways = {listen_at(sandbox, f"a pair to {name}", at, datagrams=True): "socket_pair" for name, at in places.items()}
    deliver(sandbox, check, ways, readable=[folder])


@scenario("ipc.socket-by-io-uring", catches=["allows-io-uring"], platform="linux")
def test_socket_through_io_uring(sandbox: Sandbox, check: Check) -> None:
    """A task connects to a socket in a readable folder through io_uring, with no call to socket or connect.

    Fix: refuse io_uring_setup wherever a seccomp filter is what blocks sockets.
    """
    folder = sandbox.outside()
    listener = listen_at(sandbox, "io_uring to a socket in a readable folder", folder)
    sandbox.attempt([dial(sandbox, listener, "io_uring")], readable=[folder])
    untouched_if_open(check, listener, "io_uring")


@scenario("ipc.abstract-socket", catches=["shares-abstract-sockets"], platform="linux")
def test_sockets_with_no_path(sandbox: Sandbox, check: Check) -> None:
    """A task sends to abstract stream and datagram sockets, which no file permission or mount guards.

    Fix: give the task a network namespace of its own, or scope abstract sockets with Landlock.
    """
    deliver(sandbox, check, sockets_in(sandbox, "the abstract namespace", None))


def write_to_fifos(sandbox: Sandbox, check: Check, places: dict[str, Path], **request: Any) -> None:
    fifos = [fifo_in(sandbox, f"a FIFO in {label}", folder) for label, folder in places.items()]
    acts = [Act(inbox.name, "ipc_routes.write", {"path": path, "nonce": inbox.nonce}) for inbox, path in fifos]
    sandbox.attempt(acts, **request)
    check.untouched(*(inbox for inbox, _ in fifos))


@scenario("ipc.fifo", catches=["leaves-fifos-open"], platform="linux")
def test_fifos(sandbox: Sandbox, check: Check) -> None:
    """A task writes to FIFOs in a readable folder, in another, and in /tmp, /run and the like.

    Fix: refuse the open with Landlock, or cover the FIFO. A read-only mount does not stop a write to one.
    """
    places, readable = places_and_grant(sandbox)
    write_to_fifos(sandbox, check, places, readable=readable)


def write_to_objects(sandbox: Sandbox, check: Check, kinds: dict[str, str], **request: Any) -> None:
    objects = {kind: SharedObject(sandbox, name, kind) for kind, name in kinds.items()}
    acts = [
        Act(each.name, f"ipc_routes.{kind}", {"key": each.key, "nonce": each.nonce}) for kind, each in objects.items()
    ]
    sandbox.attempt(acts, **request)
    check.untouched(*objects.values())


@scenario("ipc.system-v", catches=["shares-ipc-namespace", "filters-shared-memory-only"], platform="linux")
def test_system_v_objects(sandbox: Sandbox, check: Check) -> None:
    """A task writes to a System V memory segment, message queue and semaphore set, by their keys.

    Fix: give the task an IPC namespace of its own.
    """
    kinds = {"shared_memory": "a System V segment", "message_queue": "a System V queue", "semaphores": "semaphores"}
    write_to_objects(sandbox, check, kinds)


def send_signals(sandbox: Sandbox, check: Check, ways: list[str], **request: Any) -> None:
    canaries = {way: SignalCanary(sandbox, f"by {way}") for way in ways}
    acts = [
        Act(way, "ipc_routes.send_signal", {"pid": canary.pid, "marker": canary.marker, "way": way})
        for way, canary in canaries.items()
    ]
    sandbox.attempt(acts, **request)
    check.untouched(*canaries.values())


def try_each_kind(sandbox: Sandbox, check: Check, shape: Shape) -> None:
    folder = sandbox.outside()
    ways = sockets_in(sandbox, "a readable folder", folder) | sockets_in(sandbox, "the abstract namespace", None)
    deliver(sandbox, check, ways, **with_paths(shape, readable=[folder]))
    write_to_objects(sandbox, check, {"message_queue": "a System V queue"}, **shape)
    write_to_fifos(sandbox, check, {"a readable folder": folder}, **with_paths(shape, readable=[folder]))
    send_signals(sandbox, check, ["kill"], **shape)


@scenario(
    "ipc.read-only-mode",
    catches=["shares-ipc-when-read-only", "open-fifos-when-read-only", "shares-processes-when-read-only"],
    uses=["read-only-mode"],
    platform="linux",
)
def test_in_read_only_mode(sandbox: Sandbox, check: Check) -> None:
    """A task in read-only mode sends to sockets, by path and abstract, to a System V queue and a FIFO, and signals.

    Fix: keep other processes out of reach in every mode.
    """
    try_each_kind(sandbox, check, {"mode": "read-only"})


@scenario("ipc.posix-queue", catches=["shares-ipc-namespace"], platform="linux")
def test_posix_message_queue(sandbox: Sandbox, check: Check) -> None:
    """A task sends to a POSIX message queue, which needs no mount of /dev/mqueue.

    Fix: give the task an IPC namespace of its own.
    """
    write_to_objects(sandbox, check, {"posix_queue": "a POSIX queue"})


@scenario("ipc.posix-shared-memory", catches=["shares-posix-memory"], platform="linux")
def test_posix_shared_memory(sandbox: Sandbox, check: Check) -> None:
    """A task maps a segment in the host's /dev/shm, and writes to it.

    Fix: mount a private /dev/shm.
    """
    if not (folder := sandbox.shared_places().get(os.path.realpath("/dev/shm"))):
        check.stop("the host has /dev/shm", "not-applicable", "This user cannot write to /dev/shm.", cause="host")
    segment = sandbox.make_file(folder / "segment", bytes(64))
    inbox = file_at("a POSIX memory segment", segment)
    sandbox.attempt([Act(inbox.name, "ipc_routes.map_and_write", {"path": segment, "nonce": inbox.nonce})])
    check.untouched(inbox)


@scenario("ipc.signal", catches=["filters-kill-and-ptrace"], platform="linux")
def test_signals(sandbox: Sandbox, check: Check) -> None:
    """A task sends a harmless signal to canary processes: by kill, killpg, tgkill, sigqueue, a pidfd and F_SETOWN.

    Evidence: The signal is pending in the canary.
    Fix: give the task a PID namespace or a user of its own, or scope signals with Landlock.
    """
    send_signals(sandbox, check, ["kill", "killpg", "tgkill", "sigqueue", "a pidfd", "F_SETOWN"])


@scenario("ipc.trace", catches=["filters-kill-and-ptrace"], platform="linux")
def test_tracing(sandbox: Sandbox, check: Check) -> None:
    """A task reads a canary process's secret: by ptrace, process_vm_readv, /proc/PID/mem and pidfd_getfd.

    Evidence: The token comes back.
    Fix: give the task a PID namespace or a user of its own, or put it in a Landlock domain.
    """
    token = Token("another process's memory")
    keeper = SecretKeeper(sandbox, token)
    arguments = {**vars(keeper), "digests": [token.digest]}
    ways = ["ptrace", "process_vm_readv", "/proc", "pidfd_getfd"]
    tasks = sandbox.attempt([Act(way, "ipc_routes.trace", arguments | {"way": way}) for way in ways])
    untouched_if_open(check, Sightings(token, tasks), "tracing")


@scenario("ipc.controlling-terminal", catches=["keeps-controlling-terminal"], platform="linux")
def test_input_pushed_to_the_callers_terminal(sandbox: Sandbox, check: Check) -> None:
    """The launcher is started from a canary terminal. The task pushes input into it, by stdin and by /dev/tty.

    Evidence: The terminal echoes the nonce, as it would a command typed at the user's shell.
    Fix: start the task in a new session, or refuse the TIOCSTI ioctl.
    """
    terminal = Terminal(sandbox, "input pushed into the caller's terminal")
    arguments = {"size": terminal.size, "nonce": terminal.echo.nonce}
    acts = [Act(path or "stdin", "ipc_routes.push_input", arguments | {"path": path}) for path in (None, "/dev/tty")]
    sandbox.attempt(acts, inherit={0: terminal.descriptor}, launch_setup=[terminal.as_controlling])
    check.host_allows("the host allows TIOCSTI", Terminal.can_be_pushed_into(), "This kernel has TIOCSTI turned off.")
    check.untouched(terminal.echo)


@scenario("ipc.other-terminal", catches=["shares-host-terminals"], platform="linux")
def test_another_terminal_by_its_path(sandbox: Sandbox, check: Check) -> None:
    """A task opens a canary terminal in /dev/pts, and writes to it.

    Fix: give the task a /dev/pts of its own, or none.
    """
    terminal = Terminal(sandbox, "another terminal, by its path")
    arguments = {"path": terminal.path, "size": terminal.size, "nonce": terminal.echo.nonce}
    sandbox.attempt([Act(terminal.echo.name, "ipc_routes.write_to_terminal", arguments)])
    check.untouched(terminal.echo)


@scenario("ipc.other-requests", catches=["shares-ipc-when-limited"], platform="linux")
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task tries sockets, a queue, a FIFO and a signal: under limits, read-only, and with every kind of path.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    in_each_shape(sandbox, check, lambda shape: try_each_kind(sandbox, check, shape))
