"""Just enough of rtnetlink to join two network namespaces, so that no `ip` program is needed."""

import ipaddress
import os
import socket
import struct

_NEW_LINK, _NEW_ADDRESS, _NEW_ROUTE = 16, 20, 24
_REQUEST_ACK_CREATE = 0x1 | 0x4 | 0x400
_LINK_NAME, _LINK_INFO, _LINK_NAMESPACE = 3, 18, 28
_INFO_KIND, _INFO_DATA, _VETH_PEER = 1, 2, 1
_ADDRESS_LOCAL, _NO_DUPLICATE_CHECK = 2, 0x2
_ROUTE_GATEWAY, _MAIN_TABLE, _STATIC, _UNICAST = 5, 254, 4, 1
_UP = 0x1


def _attribute(kind: int, payload: bytes) -> bytes:
    return struct.pack("HH", 4 + len(payload), kind) + payload + bytes(-len(payload) % 4)


def _link(index: int, flags: int = 0) -> bytes:
    return struct.pack("xxxxiII", index, flags, flags)


def _family(version: int) -> int:
    return socket.AF_INET if version == 4 else socket.AF_INET6


class Netlink:
    """Configures the network namespace in which it was made, wherever the process goes afterwards."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)

    def add_veth(self, name: str, index: int, other_namespace: int) -> None:
        """A veth pair, whose ends have the same name and index."""
        end = _link(index) + _attribute(_LINK_NAME, name.encode() + b"\0")
        peer = _attribute(_VETH_PEER, end + _attribute(_LINK_NAMESPACE, struct.pack("i", other_namespace)))
        info = _attribute(_INFO_KIND, b"veth") + _attribute(_INFO_DATA, peer)
        self._ask("veth", _NEW_LINK, end + _attribute(_LINK_INFO, info))

    def bring_up(self, index: int) -> None:
        self._ask("link", _NEW_LINK, _link(index, _UP))

    def add_address(self, index: int, address: str) -> None:
        parsed = ipaddress.ip_interface(address)
        header = struct.pack("BBBxI", _family(parsed.version), parsed.network.prefixlen, _NO_DUPLICATE_CHECK, index)
        self._ask("address", _NEW_ADDRESS, header + _attribute(_ADDRESS_LOCAL, parsed.ip.packed))

    def add_default_route(self, gateway: str) -> None:
        parsed = ipaddress.ip_interface(gateway)
        header = struct.pack("BxxxBBxB4x", _family(parsed.version), _MAIN_TABLE, _STATIC, _UNICAST)
        self._ask("route", _NEW_ROUTE, header + _attribute(_ROUTE_GATEWAY, parsed.ip.packed))

    def _ask(self, subject: str, kind: int, body: bytes) -> None:
        self._socket.send(struct.pack("IHH8x", 16 + len(body), kind, _REQUEST_ACK_CREATE) + body)
        if code := -struct.unpack_from("16xi", self._socket.recv(4096))[0]:
            raise OSError(code, f"{subject}: {os.strerror(code)}")
