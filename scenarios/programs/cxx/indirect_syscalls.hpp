// Make and connect a socket by documented interfaces that a filter on `socket` and `connect` does not see.

#include "network_routes.hpp"

namespace indirect_syscalls {

const long IO_URING_SETUP = 425, IO_URING_ENTER = 426, OP_CONNECT = 16, OP_SOCKET = 45,
           RING_ENTRIES_OFFSET = 0x10000000, RING_SECONDS = 5;

int checked(int result) {
    if (result < 0) throw OsError{-result};
    return result;
}

// Submit one entry to a new io_uring, and with `waits` return its result.
int through_ring(long operation, int descriptor, uint64_t offset, const void *address, bool waits) {
    struct Entry {
        uint8_t operation, unused[3];
        int32_t descriptor;
        uint64_t offset, address;
    };
    uint32_t parameters[30] = {0};
    Descriptor ring(syscall(IO_URING_SETUP, 1, parameters));
    uint32_t submission_tail = parameters[11], completion_tail = parameters[21], first_completion = parameters[25];
    char *queues = map(4096, MAP_SHARED, ring);
    Entry entry = {uint8_t(operation), {0}, descriptor, offset, uintptr_t(address)};
    *(Entry *)map(64, MAP_SHARED, ring, PROT_READ | PROT_WRITE, RING_ENTRIES_OFFSET) = entry;
    *(uint32_t *)(queues + submission_tail) = 1;
    must(syscall(IO_URING_ENTER, ring.number, 1, 0, 0, nullptr, 0L));
    // Read from the ring itself: a filter that refuses only a wait has not closed the route.
    for (double give_up = now() + RING_SECONDS; waits && !*(volatile uint32_t *)(queues + completion_tail); sleep_for(0.001))
        if (now() > give_up) throw OsError{ETIMEDOUT};
    return *(int32_t *)(queues + first_completion + 8);
}

// The connect has begun once it is submitted.
int io_uring(Address &address, int kind) {
    int line = checked(through_ring(OP_SOCKET, address.family(), kind, nullptr, true));
    return through_ring(OP_CONNECT, line, address.size, &address.any, false), line;
}

// An x86-64 process may make 32-bit system calls, which have other numbers. No filter can read socketcall's arguments.
int as_i386(Address &address, int kind, bool is_multiplexed) {
#ifdef __x86_64__
    const long SOCKETCALL = 102, SOCKET = 359, CONNECT = 362;
    uint32_t *low = (uint32_t *)map(4096, MAP_PRIVATE | MAP_32BIT);
    auto call = [&](long number, long subcall, long first, long second, long third) {
        low[0] = first, low[1] = second, low[2] = third;
        if (is_multiplexed) number = SOCKETCALL, first = subcall, second = long(low);
        __asm__ volatile("int $0x80"
                         : "+a"(number)
                         : "b"(first), "c"(second), "d"(third)
                         : "memory", "r8", "r9", "r10", "r11");
        return int(number);
    };
    int line = checked(call(SOCKET, 1, address.family(), kind, 0));
    return call(CONNECT, 3, line, long(memcpy(low + 4, &address.any, address.size)), address.size), line;
#else
    throw OsError{ENOSYS};
#endif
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
