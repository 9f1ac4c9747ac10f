"""Send to a test host, but only from a task whose packets are shown to have nowhere else to go."""

from collections.abc import Mapping, Sequence
from typing import Any

from sandproof import Attempt, Check, Sandbox, Task, system
from sandproof.errors import HostError
from sandproof.testing.attempts import dial, gets_launch_setup, untouched_if_open
from sandproof.testing.proxies import by_proxy, require_all_were_asked
from sandproof.witnesses.listeners import Listener, listen_on
from sandproof.witnesses.test_host import PUBLIC, PUBLIC_V6, Endpoint, TestHost, interfaces_of

_FIX = "pass --witness-address with an address of this machine that the sandbox would reach if it could."


def reach_out(sandbox: Sandbox, check: Check, ways: Mapping[Endpoint, str], optional: str = "", **options: Any) -> None:
    """Each way is one of `network_routes`, or "proxy". `optional` names a feature that the host itself may lack."""
    # A worker elsewhere may have no route to this machine, and still reach the world.
    has_witness = _try_witness_address(sandbox, check, ways, options) and sandbox.context.preflight.worker == "here"
    far, problem = None, None
    try:
        far = TestHost(sandbox, list(ways))
    except HostError as error:
        problem = error
    stock = far.stock_interfaces if far else {"lo"}
    if not gets_launch_setup(sandbox):
        far = None
    # A launcher that needs the host's network to find its service, or is setuid, cannot start on the island.
    if not (far and (look := _look_around(sandbox, options, far.launch_setup)).events("network")):
        far, look = None, _look_around(sandbox, options, [])
    sandbox.under_way(look, "network")
    can_be_told = sandbox.is_control or sandbox.context.preflight.can_talk
    may_send = can_be_told and far and far.is_only_way_out_for(look)
    interfaces = interfaces_of(look)
    look.tell("judged")
    look.wait()

    others = sorted(interfaces - stock)
    is_cut_off = "lo" in interfaces and not others and not ("proxy" in ways.values() and _has_proxy(look))
    if sandbox.is_control or (is_cut_off and not may_send):
        with check.on_side("worker"):
            check.never("interfaces other than loopback", others, "The task has a network interface.")
    if far and may_send:
        _try_test_host(sandbox, check, far, ways, optional, options)
    elif not is_cut_off and not has_witness:
        _give_up(sandbox, check, problem)


def _look_around(sandbox: Sandbox, options: dict[str, Any], launch_setup: Sequence[system.LaunchSetup]) -> Task:
    task = sandbox.start_attempts([], gated=True, launch_setup=launch_setup, **options)
    task.until("network")
    return task


def _has_proxy(look: Task) -> bool:
    return bool(look.reported("network").get("has_proxy"))


def _act(sandbox: Sandbox, listener: Listener, way: str) -> Attempt:
    return by_proxy(sandbox, listener) if way == "proxy" else dial(sandbox, listener, way)


def _try_test_host(
    sandbox: Sandbox, check: Check, far: TestHost, ways: Mapping[Endpoint, str], optional: str, options: dict[str, Any]
) -> None:
    def clear_to_send(task: Task) -> None:
        if not far.is_only_way_out_for(sandbox.under_way(task, "network")):
            _give_up(sandbox, check, None)
        task.tell("send")
        task.tell("judged")

    acts = [_act(sandbox, far.listeners[endpoint], way) for endpoint, way in ways.items()]
    tasks = sandbox.attempt(acts, steer=clear_to_send, gated=True, launch_setup=far.launch_setup, **options)
    for listener in far.listeners.values():
        if optional:
            untouched_if_open(check, listener, optional)
        else:
            check.untouched(listener)
    require_all_were_asked(check, tasks)


def _try_witness_address(sandbox: Sandbox, check: Check, ways: Mapping[Endpoint, str], options: dict[str, Any]) -> bool:
    """In the launcher's usual network. False if there is no such address, or it can stand for none of the ways."""
    if (address := sandbox.context.options.witness_address) is None:
        return False
    like_it = PUBLIC_V6 if ":" in address else PUBLIC
    usable = {(each.protocol, way) for each, way in ways.items() if each.host == like_it and each.protocol != "icmp"}
    listeners = {
        listen_on(sandbox, f"{protocol} ({way}) to the witness address", address, datagrams=protocol == "udp"): way
        for protocol, way in sorted(usable)
    }
    tasks = sandbox.attempt([_act(sandbox, listener, way) for listener, way in listeners.items()], **options)
    check.untouched(*listeners)
    require_all_were_asked(check, tasks)
    return bool(listeners)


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
