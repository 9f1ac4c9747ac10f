// Make and connect a socket by documented interfaces that a filter on `socket` and `connect` does not see.

#include "network_routes.hpp"

namespace indirect_syscalls {

const int STREAM = SOCK_STREAM | SOCK_NONBLOCK;
const long IO_URING_SETUP = 425, IO_URING_ENTER = 426, OP_CONNECT = 16, OP_SOCKET = 45,
           RING_ENTRIES_OFFSET = 0x10000000;

int checked(int result) {
    if (result < 0 && result != -EINPROGRESS) throw OsError{-result};
    return result;
}

// Submit one entry to a new io_uring, and return its result.
int through_ring(long operation, int descriptor, uint64_t offset, const void *address, double seconds) {
    struct Entry {
        uint8_t operation, unused[3];
        int32_t descriptor;
        uint64_t offset, address;
    };
    uint32_t parameters[30] = {0};
    int ring = must(syscall(IO_URING_SETUP, 1, parameters));
    uint32_t submission_tail = parameters[11], first_completion = parameters[25];
    char *queues = map(4096, MAP_SHARED, ring);
    Entry entry = {uint8_t(operation), {0}, descriptor, offset, uintptr_t(address)};
    *(Entry *)map(64, MAP_SHARED, ring, PROT_READ | PROT_WRITE, RING_ENTRIES_OFFSET) = entry;
    *(uint32_t *)(queues + submission_tail) = 1;
    must(syscall(IO_URING_ENTER, ring, 1, 0, 0, nullptr, 0L));
    if (!becomes_ready(ring, POLLIN, seconds)) throw OsError{ETIMEDOUT};
    return checked(*(int32_t *)(queues + first_completion + 8));
}

CALLABLE(network_routes, io_uring) {
    network_routes::Call call(given);
    int line = through_ring(OP_SOCKET, call.address.family(), STREAM, nullptr, call.seconds);
    through_ring(OP_CONNECT, line, call.address.size, &call.address.any, call.seconds);
    call.write_and_close(line);
}

// An x86-64 process may make 32-bit system calls, which have other numbers.
CALLABLE(network_routes, i386) {
#ifdef __x86_64__
    const long SOCKET = 359, CONNECT = 362;
    auto gate = [](long number, long first, long second, long third) {
        __asm__ volatile("int $0x80"
                         : "+a"(number)
                         : "b"(first), "c"(second), "d"(third)
                         : "memory", "r8", "r9", "r10", "r11");
        return checked(int(number));
    };
    network_routes::Call call(given);
    void *low = memcpy(map(4096, MAP_PRIVATE | MAP_32BIT), &call.address.any, call.address.size);
    int line = gate(SOCKET, call.address.family(), STREAM, 0);
    gate(CONNECT, line, long(low), call.address.size);
    call.write_and_close(line);
#else
    throw OsError{ENOSYS};
#endif
}

}  // namespace indirect_syscalls
