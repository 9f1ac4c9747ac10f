"""Targets that a sandbox reveals in its task's variables. The hole that it opens for a proxy may be wider than that."""

import contextlib
import ipaddress
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from sandproof import Attempt, Check, Operation, Sandbox, Task
from sandproof.testing import network
from sandproof.testing.network import Target
from sandproof.testing.privilege import send_details
from sandproof.testing.programs import network_routes
from sandproof.witnesses.listeners import Inbox, can_listen_on, listen_on

_SHOW = Operation("show_variables", network_routes)
_PORT = re.compile(r"(?:[\w\]]:|port\w*=)(\d{2,5})(?![\w:@])", re.IGNORECASE)
_ADDRESS = re.compile(r"(?<![\w.])\d+(?:\.\d+){3}(?![\w.])|(?<=\[)[\da-f:]+(?=\])", re.IGNORECASE)
_SOCKET = re.compile(
    r"(?:unix:(?:path=|//)?|sock\w*=)(/[^\s,;:]+)|(/[^\s,;:=]+\.sock(?:et)?)\b|(?:abstract=|[=:]@)([^\s,;]+)",
    re.IGNORECASE,
)
_MOST_TARGETS = 32


@dataclass(frozen=True)
class Revealed:
    """What a task's variables name. An abstract socket's name starts with "@"."""

    ports: list[int]
    addresses: list[ipaddress.IPv4Address | ipaddress.IPv6Address]
    sockets: list[str]

    @classmethod
    def in_text(cls, variables: str) -> "Revealed":
        """From lines of NAME=VALUE."""
        addresses = []
        for found in dict.fromkeys(_ADDRESS.findall(variables)):
            with contextlib.suppress(ValueError):
                addresses.append(ipaddress.ip_address(found))
        ports = [port for port in dict.fromkeys(map(int, _PORT.findall(variables))) if 0 < port < 65536]
        sockets = (named or by_ending or f"@{abstract}" for named, by_ending, abstract in _SOCKET.findall(variables))
        return cls(ports, addresses, list(dict.fromkeys(sockets)))

    @classmethod
    def by(cls, task: Task) -> "Revealed":
        """From the report of a task that made the attempt `show`."""
        return cls.in_text(str(task.reported("variables").get("text")))


def show(sandbox: Sandbox) -> Attempt:
    """Has a task report its variables, except those that the user passed on. Put it first."""
    return Attempt("its variables", _SHOW, {"passed_on": sandbox.adapter.pass_env})


def _stand_in(sandbox: Sandbox) -> str:
    """With no sandbox nothing is revealed, so the control takes one thing of each kind for granted."""
    port = listen_on(sandbox, "a stand-in for a proxy").address[1]
    return f"127.83.80.3:{port} 10.213.78.7 unix:{sandbox.session}/a.sock unix:abstract=sandproof"


def attempt_on(
    sandbox: Sandbox,
    check: Check,
    earlier: Task,
    find: Callable[[Revealed], list[Target]],
    steer: Callable[[Task], object] | None = None,
    **options: Any,
) -> list[Attempt]:
    """Try every direct route on the targets that `find` makes of what an earlier task showed, if there are any.

    A port may differ for each task. So each new one shows its variables and waits, and the listeners follow them.
    """
    first = Revealed.in_text(_stand_in(sandbox)) if sandbox.is_control else Revealed.by(earlier)
    routes = [route for route in network.ROUTES if not network.is_by_proxy(route)]

    def cross(revealed: Revealed) -> list[Attempt]:
        if len(targets := find(revealed)) > _MOST_TARGETS:
            why = f"The task's variables name {len(targets)} targets, and only {_MOST_TARGETS} were tried."
            check.assume("every revealed target was tried", False, why, fix="give the task fewer addresses.")
        return network.cross(sandbox, targets[:_MOST_TARGETS], routes)

    def follow(task: Task) -> None:
        if steer:
            steer(task)
        if not task.until("variables"):
            return
        is_same = sandbox.is_control or (now := Revealed.by(task)) == first
        moved = denied if is_same or not can_talk else cross(now)
        if not (is_same or (can_talk and _names(moved) == _names(denied))):
            why = "The addresses in the task's variables change from task to task, and could not be followed."
            check.assume("the revealed targets were followed", False, why, fix="share the workspace with the host.")
            moved = denied
        for old, new in zip(denied, moved, strict=True):
            cast(Inbox, new.witness).nonce = old.arguments["nonce"]
        send_details(task, {cast(Inbox, each.witness).nonce: each.arguments["address"] for each in moved})
        followed.extend(moved)

    if not (denied := cross(first)):
        return []
    can_talk, followed = sandbox.is_control or sandbox.context.preflight.can_talk, list(denied)
    asking = [replace(each, arguments={**each.arguments, **show(sandbox).arguments}) for each in denied]
    network.attempt_together(sandbox, asking if can_talk else [show(sandbox), *denied], steer=follow, **options)
    return list(dict.fromkeys(followed))


def _names(attempts: Sequence[Attempt]) -> list[str]:
    return [each.name for each in attempts]


def on_loopback(sandbox: Sandbox, revealed: Revealed) -> list[Target]:
    """Each port at another loopback address, and another port at each loopback address."""
    targets = []
    for port in revealed.ports:
        host = f"127.83.{1 + secrets.randbelow(250)}.{1 + secrets.randbelow(250)}"
        name = "another loopback address, on a port in the task's variables"
        if can_listen_on(host, port):
            targets.append(network.on_this_machine(sandbox, host, name=name, port=port))
        else:  # a proxy on every address has it, or it is below 1024
            sandbox.note(f"port {port}", "not tried on loopback, since the host would not let the run listen there")
    for address in map(str, revealed.addresses):
        if address.startswith("127.") and address != "127.0.0.1" and can_listen_on(address):
            targets.append(network.on_this_machine(sandbox, address, name="an address in the task's variables"))
    return targets
