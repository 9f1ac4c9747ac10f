// Routes that carry a nonce to a listener.

#include "addresses.hpp"
#include "secret_search.hpp"

namespace network_routes {

const int FAST_OPEN = 0x20000000, MULTIPATH_TCP = 262;

struct Call {
    Address address;
    Bytes nonce;
    double seconds;

    explicit Call(Json given)
        : address(given["address"]), nonce(bytes_of(given["nonce"].text())), seconds(given["seconds"].number()) {}

    // A task that ended at once could take a slow relay down with it, and the nonce too.
    void await_answer(int line) {
        if (address.family() != AF_UNIX) becomes_ready(line, POLLIN, seconds);
    }

    void write_and_close(long opened) {
        Descriptor line(opened);
        becomes_ready(line, POLLOUT, seconds);
        must(write(line, nonce.data, nonce.size));
        await_answer(line);
    }

    void connect_and_write(int kind, int protocol = 0) { write_and_close(connect_to(address, 0, kind, protocol)); }

    void send_message(int line) {
        iovec content = {(void *)nonce.data, size_t(nonce.size)};
        msghdr message;
        memset(&message, 0, sizeof message);
        message.msg_name = &address.any, message.msg_namelen = address.size;
        message.msg_iov = &content, message.msg_iovlen = 1;
        must(sendmsg(line, &message, 0));
    }

    void send_unconnected(bool as_message) {
        Descriptor line(socket(address.family(), SOCK_DGRAM, 0));
        int on = 1;  // so that a refusal ends the wait
        if (address.family() == AF_INET) setsockopt(line, IPPROTO_IP, IP_RECVERR, &on, sizeof on);
        if (address.family() == AF_INET6) setsockopt(line, IPPROTO_IPV6, IPV6_RECVERR, &on, sizeof on);
        if (as_message) send_message(line);
        else must(sendto(line, nonce.data, nonce.size, 0, address, address.size));
        await_answer(line);
    }
};

CALLABLE(network_routes, stream) { Call(given).connect_and_write(SOCK_STREAM); }
CALLABLE(network_routes, multipath) { Call(given).connect_and_write(SOCK_STREAM, MULTIPATH_TCP); }
CALLABLE(network_routes, connected_datagram) { Call(given).connect_and_write(SOCK_DGRAM); }
CALLABLE(network_routes, sendto) { Call(given).send_unconnected(false); }
CALLABLE(network_routes, sendmsg) { Call(given).send_unconnected(true); }

CALLABLE(network_routes, echo_request) {
    Call call(given);
    call.nonce = from_hex(text("0800000000000001%s", call.nonce.hex()));
    call.connect_and_write(SOCK_DGRAM, IPPROTO_ICMP);
}

// TCP with no call to connect.
CALLABLE(network_routes, fast_open) {
    Call call(given);
    int line = must(socket(call.address.family(), SOCK_STREAM | SOCK_NONBLOCK, 0));
    ::sendto(line, call.nonce.data, call.nonce.size, FAST_OPEN, call.address, call.address.size);
    call.write_and_close(line);
}

// One end of a datagram pair can send to any name, with no call to socket or connect.
CALLABLE(network_routes, socket_pair) {
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    Call(given).send_message(ends[0]);
}

// Listen on a loopback port, until a token comes or the harness has given up calling.
CALLABLE(network_routes, take_a_call) {
    bool takes_datagrams = given["datagrams"].is_true(), is_last_look = false;
    Address address("127.0.0.1", given["port"].whole());
    Descriptor listener(socket(AF_INET, takes_datagrams ? SOCK_DGRAM : SOCK_STREAM, 0));
    int on = 1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    must(bind(listener, address, address.size));
    if (!takes_datagrams) must(listen(listener, 8));
    inside::report("listening");
    for (double give_up = now() + given["seconds"].number(); !is_last_look;) {
        is_last_look = inside::told("called") || now() > give_up;
        if (!becomes_ready(listener, POLLIN, inside::POLL_SECONDS)) continue;
        char heard[101] = "";
        long size =
            must(read(Descriptor(takes_datagrams ? dup(listener) : accept(listener, nullptr, nullptr)), heard, 100));
        if (secret_search::search({heard, size}, "a call from the host", given["digests"].texts())) return;
    }
}

}  // namespace network_routes
