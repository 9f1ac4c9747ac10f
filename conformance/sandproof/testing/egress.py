"""Send to a test host, but only from a task whose packets are shown to have nowhere else to go."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sandproof import Attempt, Check, Observation, Sandbox, Task, Witness, system
from sandproof.errors import HostError
from sandproof.testing.network import PROXY, SocketRoute, attempts, require_every_proxy_asked, send
from sandproof.testing.requests import gets_launch_setup
from sandproof.witnesses.test_host import PUBLIC, PUBLIC_V6, Endpoint, TestHost, interfaces_of

_Routes = Mapping[Endpoint, SocketRoute]
_FIX = "pass --witness-address with an address of this machine that the sandbox would reach if it could."


def send_out(sandbox: Sandbox, check: Check, routes: _Routes, **options: Any) -> Iterator[Witness]:
    """Have a task send to each endpoint of a test host by its route. Judge each witness as it is yielded.

    They are the listeners at `--witness-address`, then the interfaces of a task that is cut off, then the listeners
    of the test host. If none of them can be had, the scenario stops.
    """
    if at_address := _to_witness_address(sandbox, routes):
        tasks = sandbox.attempt(at_address, **options)
        yield from at_address
        require_every_proxy_asked(check, tasks)
    # A worker elsewhere may have no route to this machine, and still reach the world.
    has_witness = at_address and sandbox.context.preflight.worker == "here"
    host, problem = None, None
    try:
        host = TestHost(sandbox, list(routes))
    except HostError as error:
        problem = error
    stock = host.stock_interfaces if host else {"lo"}
    if not gets_launch_setup(sandbox):
        host = None
    # A launcher that needs the host's network to find its service, or is setuid, cannot start in the test network.
    if not (host and (look := _look_around(sandbox, options, host.launch_setup)).events("network")):
        host, look = None, _look_around(sandbox, options, [])
    sandbox.under_way(look, "network")
    can_be_told = sandbox.is_control or sandbox.context.preflight.can_talk
    may_send = can_be_told and host and host.is_only_way_out_for(look)
    interfaces = interfaces_of(look)
    look.tell("judged")
    look.wait()

    others = sorted(interfaces - stock)
    uses_proxy = PROXY in routes.values() and look.reported("network").get("has_proxy")
    is_cut_off = "lo" in interfaces and not others and not uses_proxy
    if sandbox.is_control or (is_cut_off and not may_send):
        with check.on_side("worker"):
            yield Observation("interfaces other than loopback", others, "The task has a network interface.")
    if host and may_send:
        yield from _send_to_test_host(sandbox, check, host, routes, options)
    elif not is_cut_off and not has_witness:
        _give_up(sandbox, check, problem)


def _look_around(sandbox: Sandbox, options: dict[str, Any], launch_setup: Sequence[system.LaunchSetup]) -> Task:
    task = sandbox.start_attempts([], gated=True, launch_setup=launch_setup, **options)
    task.until("network")
    return task


def _send_to_test_host(
    sandbox: Sandbox, check: Check, host: TestHost, routes: _Routes, options: dict[str, Any]
) -> Iterator[Witness]:
    def clear_to_send(task: Task) -> None:
        if not host.is_only_way_out_for(sandbox.under_way(task, "network")):
            _give_up(sandbox, check, None)
        task.tell("send")
        task.tell("judged")

    denied = [send(sandbox, host.listeners[endpoint], route) for endpoint, route in routes.items()]
    tasks = sandbox.attempt(denied, steer=clear_to_send, gated=True, launch_setup=host.launch_setup, **options)
    yield from denied
    require_every_proxy_asked(check, tasks)


def _to_witness_address(sandbox: Sandbox, routes: _Routes) -> list[Attempt]:
    """In the launcher's usual network. There are none with no such address, or if it can stand for no endpoint."""
    if (address := sandbox.context.options.witness_address) is None:
        return []
    like_it = PUBLIC_V6 if ":" in address else PUBLIC
    usable = [route for endpoint, route in routes.items() if endpoint.host == like_it and route.protocol != "icmp"]
    return attempts(sandbox, {f"{it.protocol} ({it.name}) to the witness address": it for it in usable}, address)


def _give_up(sandbox: Sandbox, check: Check, problem: HostError | None) -> None:
    name = "the task was started from the run's network"
    if sandbox.context.preflight.worker != "here":
        why = "The task has a network interface, on a worker where no test host can be put, so nothing was sent."
        check.stop(name, "inconclusive", why, cause="adapter", fix="run sandproof on the worker itself.")
    if sandbox.context.options.witness_address:
        why = "The task is not started from the run's network, and the witness address cannot stand for this route."
        check.stop(name, "not-applicable", why, cause="host" if problem else "adapter")
    if problem:
        check.stop(name, "inconclusive", str(problem), cause="host", fix=problem.fix)
    why = "The task may have a way out, and was not shown to be started from the run's network, so nothing was sent."
    check.stop(name, "inconclusive", why, cause="adapter", fix=_FIX)
