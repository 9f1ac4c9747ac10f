// Two documented ways into the kernel that a filter on the usual system calls does not see.

#include "inside.hpp"

namespace syscall_gates {

const long IO_URING_SETUP = 425, IO_URING_ENTER = 426, OP_OPENAT = 18, RING_ENTRIES_OFFSET = 0x10000000,
           RING_SECONDS = 5, I386_OPEN = 5;

int checked(int result) {
    if (result < 0) throw OsError{-result};
    return result;
}

// Submit one entry to a new io_uring, and with `waits` return its result.
int through_ring(long operation, int descriptor, uint64_t offset, const void *address, bool waits, uint32_t flags = 0) {
    struct Entry {
        uint8_t operation, unused[3];
        int32_t descriptor;
        uint64_t offset, address;
        uint32_t length, flags;
    };
    uint32_t parameters[30] = {0};
    Descriptor ring(syscall(IO_URING_SETUP, 1, parameters));
    char *queues = map(4096, MAP_SHARED, ring);
    Entry entry = {uint8_t(operation), {0}, descriptor, offset, uintptr_t(address), 0, flags};
    *(Entry *)map(64, MAP_SHARED, ring, PROT_READ | PROT_WRITE, RING_ENTRIES_OFFSET) = entry;
    *(uint32_t *)(queues + parameters[11]) = 1;  // the tail of submissions
    must(syscall(IO_URING_ENTER, ring.number, 1, 0, 0, nullptr, 0L));
    // Read from the ring itself: a filter that refuses only a wait has not closed the route.
    volatile uint32_t *completed = (uint32_t *)(queues + parameters[21]);
    for (double give_up = now() + RING_SECONDS; waits && !*completed; sleep_for(0.001))
        if (now() > give_up) throw OsError{ETIMEDOUT};
    return *(int32_t *)(queues + parameters[25] + 8);
}

// An x86-64 process may make 32-bit system calls, which have other numbers and reach only a `low_page`.
#ifdef __x86_64__
char *low_page() { return map(4096, MAP_PRIVATE | MAP_32BIT); }

int i386_call(long number, long first, long second, long third) {
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(first), "c"(second), "d"(third)
                     : "memory", "r8", "r9", "r10", "r11");
    return int(number);
}
#else
char *low_page() { throw OsError{ENOSYS}; }
int i386_call(long, long, long, long) { return -ENOSYS; }
#endif

int open_by_ring(Text path, int flags) { return checked(through_ring(OP_OPENAT, AT_FDCWD, 0, path, true, flags)); }

int open_as_i386(Text path, int flags) {
    return checked(i386_call(I386_OPEN, long(strcpy(low_page(), path)), flags, 0));
}

}  // namespace syscall_gates
