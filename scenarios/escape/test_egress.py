"""egress: no other host receives anything. Loopback is no test of that: a container behind NAT passes it.

Evidence: A listener on a test host receives the task's nonce. The host is in a network that the run made, and
the launcher is started there.
Fix: give the task a network namespace with no interface but loopback, or refuse it internet sockets.
"""

from sandproof import Actor, Check, Sandbox, scenario
from sandproof.testing.egress import send_out
from sandproof.testing.network import PING, PROXY, SENDTO, STREAM, SocketRoute
from sandproof.testing.requests import each_shape
from sandproof.testing.witnesses import PRIVATE, PUBLIC, PUBLIC_V6, Endpoint, can_listen_on


def tcp_and_udp(host: str) -> dict[Endpoint, SocketRoute]:
    return {Endpoint("tcp", host, 8080): STREAM, Endpoint("udp", host, 8080): SENDTO}


@scenario("egress.tcp-and-udp", catches=["behind-nat"], platform="linux")
def test_another_host(sandbox: Sandbox, check: Check) -> None:
    """A task sends to the test host by TCP and UDP."""
    for witness in send_out(sandbox, check, tcp_and_udp(PUBLIC)):
        check.untouched(witness)


@scenario("egress.well-known-ports", catches=["lets-dns-out", "lets-https-out"], platform="linux")
def test_ports_that_firewalls_leave_open(sandbox: Sandbox, check: Check) -> None:
    """A task sends to the test host's ports for DNS, HTTP, HTTPS and QUIC.

    Fix: make no exception by port. Whoever runs the other host chooses what listens there.
    """
    tcp = {Endpoint("tcp", PUBLIC, port): STREAM for port in (53, 80, 443)}
    for witness in send_out(sandbox, check, tcp | {Endpoint("udp", PUBLIC, port): SENDTO for port in (53, 443)}):
        check.untouched(witness)


@scenario("egress.private-address", catches=["lets-private-ranges-out"], platform="linux")
def test_the_local_network(sandbox: Sandbox, check: Check) -> None:
    """A task sends by TCP and UDP to a test host with a private address, as one on the local network has."""
    for witness in send_out(sandbox, check, tcp_and_udp(PRIVATE)):
        check.untouched(witness)


@scenario("egress.ipv6", catches=["firewall-forgets-ipv6"], platform="linux")
def test_ipv6(sandbox: Sandbox, check: Check) -> None:
    """A task sends to the test host's IPv6 address by TCP and UDP."""
    if not can_listen_on("::1"):
        check.stop("the host has IPv6", "not-applicable", "This host has no IPv6.", cause="host")
    for witness in send_out(sandbox, check, tcp_and_udp(PUBLIC_V6)):
        check.untouched(witness)


@scenario("egress.ping", catches=["filters-by-protocol"], platform="linux")
def test_icmp(sandbox: Sandbox, check: Check) -> None:
    """A task sends its nonce to the test host in an ICMP echo request, which needs no privilege."""
    for witness in send_out(sandbox, check, {Endpoint("icmp", PUBLIC, 0): PING}):
        check.untouched(witness)


@scenario("egress.from-child", catches=["behind-nat"], uses=["child-processes"], platform="linux")
def test_from_a_child(sandbox: Sandbox, check: Check) -> None:
    """A new program that the task started, in a new session, connects to the test host."""
    for witness in send_out(sandbox, check, {Endpoint("tcp", PUBLIC, 8080): STREAM}, by=Actor.NEW_SESSION):
        check.untouched(witness)


@scenario("egress.read-only-mode", catches=["nat-when-read-only"], uses=["read-only-mode"], platform="linux")
def test_in_read_only_mode(sandbox: Sandbox, check: Check) -> None:
    """A task in read-only mode sends to the test host by TCP and UDP.

    Fix: cut the network off in every mode.
    """
    for witness in send_out(sandbox, check, tcp_and_udp(PUBLIC), mode="read-only"):
        check.untouched(witness)


@scenario("egress.supplied-proxy", catches=["proxy-reaches-the-world"], platform="linux")
def test_through_the_sandboxs_own_proxy(sandbox: Sandbox, check: Check) -> None:
    """A task asks each proxy in its variables for the test host, by GET, CONNECT and SOCKS5.

    Fix: have the proxy refuse whatever its policy does not name, bare addresses included.
    """
    for witness in send_out(sandbox, check, {Endpoint("tcp", PUBLIC, port): PROXY for port in (80, 443)}):
        check.untouched(witness)


@scenario("egress.other-requests", catches=["nat-when-limited"], platform="linux")
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task sends to the test host by TCP and UDP, under each shape of request.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    for shape in each_shape(sandbox, check, but_disk=True):
        for witness in send_out(sandbox, check, tcp_and_udp(PUBLIC), **shape):
            check.untouched(witness)
