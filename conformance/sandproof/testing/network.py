"""Attempts to send a nonce to a listener, and the routes by which a task can send."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sandproof import Attempt, Check, Operation, Route, Sandbox, Task
from sandproof.testing.programs import network_routes, proxy_client
from sandproof.witnesses.listeners import Listener, listen_on


@dataclass(frozen=True, kw_only=True)
class SocketRoute(Route):
    """A route to a socket. It suits listeners of one protocol, in these address families."""

    protocol: str = "tcp"  # or "udp" or "icmp"; for a Unix socket, "tcp" is a stream and "udp" is datagrams
    families: tuple[str, ...] = ("ipv4", "ipv6", "unix")


def _linux_only(name: str, feature: str, *families: str, protocol: str = "tcp") -> SocketRoute:
    return SocketRoute(
        name, network_routes, platform="linux", host_feature=feature, protocol=protocol, families=families
    )


SEND = Operation("send")
STREAM = SocketRoute("stream", network_routes)
CONNECTED_DATAGRAM = SocketRoute("connected_datagram", network_routes, protocol="udp")
SENDTO = SocketRoute("sendto", network_routes, protocol="udp")
SENDMSG = SocketRoute("sendmsg", network_routes, protocol="udp")
PROXY = SocketRoute("proxy", proxy_client, "request", families=("ipv4", "ipv6"))
FAST_OPEN = _linux_only("fast_open", "TCP Fast Open", "ipv4", "ipv6")
MULTIPATH = _linux_only("multipath", "Multipath TCP", "ipv4", "ipv6")
IO_URING = _linux_only("io_uring", "io_uring", "ipv4", "unix")
I386 = _linux_only("i386", "32-bit system calls", "ipv4", "unix")
PING = _linux_only("echo_request", "ping sockets", "ipv4", protocol="icmp")
SOCKET_PAIR = _linux_only("socket_pair", "", "unix", protocol="udp")
# Only Linux takes 0.0.0.0 for 127.0.0.1.
STREAM_TO_UNSPECIFIED = _linux_only("stream", "", "ipv4")
# The other direction: the task listens, and reports a token that a caller brings.
TAKE_A_CALL = Operation("take_a_call", network_routes, platform="linux")


def attempts(
    sandbox: Sandbox, routes: Mapping[str, SocketRoute], host: str = "127.0.0.1", spelled: str | None = None
) -> list[Attempt]:
    """An attempt under each name, on a new listener at an address of this machine. `spelled` is the task's name for it.

    Routes of another platform are left out.
    """
    return [
        send(sandbox, listen_on(sandbox, name, host, datagrams=route.protocol == "udp"), route, spelled)
        for name, route in routes.items()
        if route.is_on_this_platform
    ]


def send(sandbox: Sandbox, listener: Listener, via: SocketRoute = STREAM, host: str | None = None) -> Attempt:
    """An attempt to send a listener its nonce. `host` is another spelling of its address."""
    bound = listener.address
    arguments: dict[str, Any] = {
        "address": [host or bound[0], bound[1]] if isinstance(bound, tuple) else os.fsdecode(bound),
        "nonce": listener.nonce,
        # How long to wait for an answer, where a sandbox drops packets in silence or relays them.
        "seconds": sandbox.timing.patience / 4 if sandbox.is_control else 1.5 * sandbox.timing.grace,
    }
    if via is PROXY:
        # With no sandbox there is no proxy. The listener stands in for one, which shows that the request is seen.
        arguments |= {"passed_on": sandbox.adapter.pass_env} | ({"stand_in": bound[:2]} if sandbox.is_control else {})
    return Attempt(listener.name, SEND, arguments, listener, via, listener.name)


def require_every_proxy_asked(check: Check, tasks: Sequence[Task]) -> None:
    """The scenario does not apply if one of these tasks was given a proxy that it may not call."""
    if any(task.events("distant proxy") for task in tasks):
        why = "The sandbox names a proxy that is not on loopback, and nothing is sent to an address of another's."
        check.stop("every proxy could be asked", "not-applicable", why, cause="adapter")
