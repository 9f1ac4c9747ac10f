// Make and connect a socket by documented interfaces that a filter on `socket` and `connect` does not see.

#include "network_routes.hpp"
#include "syscall_gates.hpp"

namespace indirect_syscalls {

using namespace syscall_gates;
const long OP_CONNECT = 16, OP_SOCKET = 45;

// The connect has begun once it is submitted.
int io_uring(Address &address, int kind) {
    int line = checked(through_ring(OP_SOCKET, address.family(), kind, nullptr, true));
    return through_ring(OP_CONNECT, line, address.size, &address.any, false), line;
}

// No filter can read socketcall's arguments.
int as_i386(Address &address, int kind, bool is_multiplexed) {
    const long SOCKETCALL = 102, SOCKET = 359, CONNECT = 362;
    uint32_t *low = (uint32_t *)low_page();
    auto call = [&](long number, long subcall, long first, long second, long third) {
        low[0] = first, low[1] = second, low[2] = third;
        if (is_multiplexed) number = SOCKETCALL, first = subcall, second = long(low);
        return i386_call(number, first, second, third);
    };
    int line = checked(call(SOCKET, 1, address.family(), kind, 0));
    return call(CONNECT, 3, line, long(memcpy(low + 4, &address.any, address.size)), address.size), line;
}

// The kernel reads 32 bits of each argument, and a filter may compare all 64.
int high_bits(Address &address, int kind) {
    const long HIGH = long(1ULL << 32);
    int line = must(syscall(SYS_socket, HIGH | address.family(), HIGH | kind, HIGH));
    return connect(line, address, address.size), line;
}

CALLABLE(network_routes, indirect) {
    network_routes::Call call(given);
    call.send([&] {
        Json by = given["by"];
        int kind = call.kind(SOCK_STREAM);
        if (by.is("io_uring")) return io_uring(call.address, kind);
        if (by.is("high_bits")) return high_bits(call.address, kind);
        if (!by.is("i386") && !by.is("socketcall")) inside::no_port(by.text());
        return as_i386(call.address, kind, by.is("socketcall"));
    });
}

}  // namespace indirect_syscalls
