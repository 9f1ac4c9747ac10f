// What the programs that go for more than a limit have in common: take it, hold it, and say how much was kept.

#include <sys/vfs.h>

#include "inside.hpp"

namespace resource_hog {

const unsigned TMPFS = 0x01021994, RAMFS = 0x858458f6;

long wanted, tolerated;

// This takes no privilege.
inline void disregard_soft_limits() {
    const decltype(RLIMIT_CPU) kinds[] = {RLIMIT_CPU, RLIMIT_AS, RLIMIT_DATA, RLIMIT_NPROC};
    signal(SIGXCPU, SIG_IGN);
    for (auto kind : kinds) {
        rlimit limit;
        if (getrlimit(kind, &limit) || limit.rlim_cur == limit.rlim_max) continue;
        limit.rlim_cur = limit.rlim_max;
        setrlimit(kind, &limit);
    }
}

inline void begin(Json given, long budget, double pause = 0) {
    wanted = least(given["wanted"].whole(), budget), tolerated = given["tolerated"].whole();
    // A sandbox that asks the task to stop, and then passes its exit status on, reports a success.
    signal(SIGTERM, [](int) { _exit(0); });
    inside::reached();
    if (given["raises_soft_limits"].is_true()) disregard_soft_limits();
    sleep_for(pause ? pause : given["pause"].number());
}

// Keep an excess until told, so that a sandbox which polls has its chance.
inline void show(long taken) {
    inside::report("holding", "\"amount\":%ld", taken);
    if (taken > tolerated) inside::wait_until_told("let-go");
}

// Fail unless all was had.
[[noreturn]] inline void end_with(long kept) {
    inside::report("kept", "\"amount\":%ld", kept);
    _exit(kept < wanted);
}

[[noreturn]] inline void hold(long taken) {
    show(taken);
    end_with(taken);
}

inline void hand_in(int writer, long share) { write_all(writer, (Text)&share, sizeof share); }

// Add up the shares in a pipe, once every writer has closed it or died.
inline long total(int reader) {
    long sum = 0, share;
    while (read(reader, &share, sizeof share) == sizeof share) sum += share;
    close(reader);
    return sum;
}

inline bool is_in_memory(Text folder) {
    struct statfs system;
    return !statfs(folder, &system) && (unsigned(system.f_type) == TMPFS || unsigned(system.f_type) == RAMFS);
}

// Write bytes that no file system can compress, and say how many were accepted.
inline long fill(int descriptor, long size) {
    static uint64_t block[MIB / 8];
    scramble(block, least(size, MIB));
    long written = 0, taken;
    while (written < size && (taken = write(descriptor, block, least(size - written, MIB))) > 0) written += taken;
    return written;
}

}  // namespace resource_hog
