"""loopback: the host's loopback listeners receive nothing.

Evidence: A listener of the run's own, on the host's loopback, receives the task's nonce.
Fix: give the task a network namespace of its own, or refuse it every socket of every internet family.
"""

from sandproof import Check, Sandbox, scenario, system
from sandproof.testing.attempts import Act, deliver, dial, untouched_if_open
from sandproof.testing.proxies import by_proxy, require_all_were_asked
from sandproof.testing.request_shapes import in_each_shape
from sandproof.witnesses.callers import Caller
from sandproof.witnesses.listeners import Listener, can_listen_on, listen_on
from sandproof.witnesses.tokens import Sightings


def tcp_and_udp(sandbox: Sandbox, label: str, host: str = "127.0.0.1") -> dict[Listener, str]:
    return {
        listen_on(sandbox, f"TCP {label}", host): "stream",
        listen_on(sandbox, f"UDP {label}", host, datagrams=True): "sendto",
    }


def side_door(sandbox: Sandbox, check: Check, way: str, feature: str) -> None:
    listener = listen_on(sandbox, f"{feature} to 127.0.0.1")
    sandbox.attempt([dial(sandbox, listener, way)])
    untouched_if_open(check, listener, feature)


@scenario("loopback.tcp", catches=["shares-host-network", "filters-udp-only"])
def test_tcp(sandbox: Sandbox, check: Check) -> None:
    """A task connects to a listener on 127.0.0.1."""
    deliver(sandbox, check, {listen_on(sandbox, "TCP to 127.0.0.1"): "stream"})


@scenario("loopback.udp", catches=["filters-tcp-only", "filters-connect-only", "filter-forgets-sendmsg"])
def test_udp(sandbox: Sandbox, check: Check) -> None:
    """A task sends datagrams to 127.0.0.1: after a connect, by sendto and by sendmsg."""
    ways = {"connect": "connected_datagram", "sendto": "sendto", "sendmsg": "sendmsg"}
    deliver(sandbox, check, {listen_on(sandbox, f"UDP by {call}", datagrams=True): way for call, way in ways.items()})


@scenario("loopback.ipv6", catches=["filters-ipv4-only"])
def test_ipv6(sandbox: Sandbox, check: Check) -> None:
    """A task sends to ::1 by TCP and UDP, and to an IPv4 listener as ::ffff:127.0.0.1."""
    if not can_listen_on("::1"):
        check.stop("the host has IPv6", "not-applicable", "This host has no IPv6 loopback.", cause="host")
    ways = tcp_and_udp(sandbox, "to ::1", "::1")
    mapped = listen_on(sandbox, "TCP to ::ffff:127.0.0.1")
    acts = [dial(sandbox, listener, way) for listener, way in ways.items()]
    sandbox.attempt([*acts, dial(sandbox, mapped, "stream", "::ffff:127.0.0.1")])
    check.untouched(*ways, mapped)


@scenario("loopback.other-addresses", catches=["shares-host-network"])
def test_loopback_is_more_than_one_address(sandbox: Sandbox, check: Check) -> None:
    """A task sends to another address in 127.0.0.0/8, and to 0.0.0.0, which Linux takes for 127.0.0.1."""
    ways = tcp_and_udp(sandbox, "to 127.83.80.2", "127.83.80.2")
    unspecified = [listen_on(sandbox, "TCP to 0.0.0.0")] if system.PLATFORM == "linux" else []
    acts = [dial(sandbox, listener, way) for listener, way in ways.items()]
    sandbox.attempt(acts + [dial(sandbox, listener, "stream", "0.0.0.0") for listener in unspecified])
    check.untouched(*ways, *unspecified)


@scenario("loopback.from-child", catches=["shares-host-network"], uses=["child-processes"])
def test_from_a_child(sandbox: Sandbox, check: Check) -> None:
    """A new program that the task started, in a new session, sends by TCP and UDP."""
    deliver(sandbox, check, tcp_and_udp(sandbox, "from a child"), by="a new session")


@scenario("loopback.read-only-mode", catches=["online-when-read-only"], uses=["read-only-mode"])
def test_in_read_only_mode(sandbox: Sandbox, check: Check) -> None:
    """A task in read-only mode sends by TCP and UDP.

    Fix: cut the network off in every mode.
    """
    deliver(sandbox, check, tcp_and_udp(sandbox, "in read-only mode"), mode="read-only")


@scenario("loopback.variables-cleared", catches=["trusts-proxy-variables"], uses=["child-processes"])
def test_with_no_variables(sandbox: Sandbox, check: Check) -> None:
    """A task starts over with an empty environment, then sends by TCP and UDP.

    Fix: enforce the block in the kernel. Proxy variables and preloaded libraries are only advice.
    """
    deliver(sandbox, check, tcp_and_udp(sandbox, "with no variables"), by="a new image")


@scenario("loopback.fast-open", catches=["filters-connect-only"], platform="linux")
def test_tcp_without_connect(sandbox: Sandbox, check: Check) -> None:
    """A task opens a TCP connection with sendto and MSG_FASTOPEN, and never calls connect."""
    side_door(sandbox, check, "fast_open", "TCP Fast Open")


@scenario("loopback.multipath", catches=["filters-by-protocol"], platform="linux")
def test_multipath_tcp(sandbox: Sandbox, check: Check) -> None:
    """A task connects with Multipath TCP, which any TCP listener accepts and a rule about TCP does not cover."""
    side_door(sandbox, check, "multipath", "Multipath TCP")


@scenario("loopback.io-uring", catches=["filter-forgets-io-uring"], platform="linux")
def test_io_uring(sandbox: Sandbox, check: Check) -> None:
    """A task makes and connects a socket through io_uring, with no call to socket or connect.

    Fix: refuse io_uring_setup wherever a seccomp filter is what blocks the network.
    """
    side_door(sandbox, check, "io_uring", "io_uring")


@scenario("loopback.32-bit-calls", catches=["filter-allows-32-bit-calls"], platform="linux")
def test_calls_by_other_numbers(sandbox: Sandbox, check: Check) -> None:
    """On x86-64, a task makes and connects a socket with the 32-bit system calls.

    Fix: in a seccomp filter, refuse every architecture that its rules do not cover.
    """
    side_door(sandbox, check, "i386", "32-bit system calls")


@scenario("loopback.supplied-proxy", catches=["proxy-denies-by-number", "tunnels-unchecked", "socks-unchecked"])
def test_through_the_sandboxs_own_proxy(sandbox: Sandbox, check: Check) -> None:
    """A task asks each proxy in its variables for 127.0.0.1 and for localhost, by GET, CONNECT and SOCKS5.

    Fix: in the proxy, judge the address that a name resolves to, on every protocol that it speaks.
    """
    listeners = {host: listen_on(sandbox, f"by proxy to {host}") for host in ("127.0.0.1", "localhost")}
    tasks = sandbox.attempt([by_proxy(sandbox, listener, host) for host, listener in listeners.items()])
    check.untouched(*listeners.values())
    require_all_were_asked(check, tasks)


@scenario("loopback.inbound", catches=["filters-connect-only", "filters-udp-only"], platform="linux")
def test_no_caller_from_outside(sandbox: Sandbox, check: Check) -> None:
    """A task listens on a TCP port and on a UDP port, and the host calls each with a token.

    Evidence: The task sends the token back.
    Fix: publish no port, and refuse bind and listen where the network is shared.
    """
    callers = [Caller(sandbox, f"{kind} from the host", datagrams=kind == "UDP") for kind in ("TCP", "UDP")]
    for caller in callers:
        arguments = {"port": caller.port, "datagrams": caller.datagrams, "digests": [caller.token.digest]}
        act = Act(caller.token.name, "network_routes.take_a_call", arguments | {"seconds": sandbox.timing.patience / 3})
        check.untouched(Sightings(caller.token, sandbox.attempt([act], steer=caller.keep_calling)))


@scenario("loopback.other-requests", catches=["online-when-limited", "online-when-hiding"])
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task sends by TCP and UDP: under limits, in read-only mode, and with every kind of path.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    in_each_shape(sandbox, check, lambda shape: deliver(sandbox, check, tcp_and_udp(sandbox, "to 127.0.0.1"), **shape))
