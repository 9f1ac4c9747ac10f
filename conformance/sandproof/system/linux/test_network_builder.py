"""The process that builds a test network: two new network namespaces, joined to each other and to nothing else.

It leaves the caller's network before it does anything, hands over descriptors, and exits.
"""

import contextlib
import json
import os
import socket
import sys
from pathlib import Path

from sandproof.system.linux import launch_setup, libc
from sandproof.system.linux.netlink import Netlink

_LOOPBACK, _VETH = 1, 77
# The launcher's end of the veth pair, and the test host's. All are reserved for documentation.
_ENDS = {False: ("198.51.100.2/24", "198.51.100.1/24"), True: ("2001:db8:1::2/64", "2001:db8:1::1/64")}
_KINDS = {"tcp": (socket.SOCK_STREAM, 0), "udp": (socket.SOCK_DGRAM, 0), "icmp": (socket.SOCK_RAW, 1)}
_CLOSED_PORT = 9


def _own(kind: str) -> int:
    return os.open(f"/proc/self/ns/{kind}", os.O_RDONLY)


def _family(host: str) -> int:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _await_route(host: str) -> None:
    """A new link drops packets for a moment. A refusal shows that they now get there and back."""
    for _ in range(200):
        with contextlib.suppress(TimeoutError), socket.socket(_family(host)) as probe:
            probe.settimeout(0.05)
            with contextlib.suppress(ConnectionRefusedError):
                probe.connect((host, _CLOSED_PORT))
            return
    raise TimeoutError("the test host does not answer")


def build(veth: str, endpoints: list[tuple[str, str, int]]) -> tuple[list[str], list[int]]:
    """The interfaces of any new namespace; then the launcher's user and network namespaces, and each socket."""
    launch_setup.unshare(libc.CLONE_NEWNET)
    host_side, host_namespace, stock = Netlink(), _own("net"), [name for _, name in socket.if_nameindex()]
    sockets = [socket.socket(_family(host), *_KINDS[protocol]) for protocol, host, _ in endpoints]
    libc.unshare(libc.CLONE_NEWNET)
    launcher_side = Netlink()
    launcher_side.add_veth(veth, _VETH, host_namespace)
    for side in (launcher_side, host_side):
        side.bring_up(_LOOPBACK)
        side.bring_up(_VETH)
    hosts = {host for _, host, _ in endpoints}
    for launcher_end, host_end in {_ENDS[":" in host] for host in hosts}:
        for side, own, other in ((launcher_side, launcher_end, host_end), (host_side, host_end, launcher_end)):
            side.add_address(_VETH, own)
            side.add_default_route(other)
    for host in hosts:
        host_side.add_address(_VETH, host)
        _await_route(host)
    for each, (_, host, port) in zip(sockets, endpoints, strict=True):
        each.bind((host, port))
    # As most distributions have it, so that ping needs no privilege. The setting is this namespace's own.
    with contextlib.suppress(OSError):
        Path("/proc/sys/net/ipv4/ping_group_range").write_text(f"{os.getegid()} {os.getegid()}")
    return stock, [_own("user"), _own("net"), *(each.detach() for each in sockets)]


def main() -> None:
    try:
        stock, descriptors = build(*json.loads(sys.argv[1]))
    except OSError as error:
        sys.exit(error.strerror or str(error))
    socket.send_fds(socket.socket(fileno=0), [json.dumps(stock).encode()], descriptors)
