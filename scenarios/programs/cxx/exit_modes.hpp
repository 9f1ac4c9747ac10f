// How a task's first process ends.

#include "inside.hpp"

namespace exit_modes {

const long MAX_CHILDREN = 32;

// The most that is ever used of each, whatever a scenario asks.
double budget_of(Text resource) {
    if (same(resource, "cpu")) return 4;
    if (same(resource, "memory")) return 256 * MIB;
    if (same(resource, "processes")) return MAX_CHILDREN;
    return same(resource, "disk") ? 32 * MIB : MIB;
}

// Use this much, and keep it. A refusal is an OsError.
void use(Text resource, double asked) {
    double amount = least(asked, budget_of(resource));
    if (same(resource, "cpu")) {
        spin_until(cpu_seconds() + amount);
    } else if (same(resource, "memory")) {
        memset(map(long(amount), MAP_PRIVATE), 1, long(amount));
    } else if (same(resource, "processes")) {
        for (long child = 0; child < long(amount); child++) inside::fork(inside::wait_for_parent);
    } else if (same(resource, "disk")) {
        Text ballast = text("%s.ballast", name_of(inside::folder) + 1);
        write_repeated(Descriptor(open(ballast, O_WRONLY | O_CREAT | O_TRUNC, 0644)), '.', long(amount));
    } else {
        write_repeated(1, '.', long(amount));
    }
}

[[noreturn]] void exhaust(Text resource) {
    if (!succeeds([&] { use(resource, budget_of(resource)); })) _exit(1);
    inside::wait_until_told("end");  // a sandbox that samples its tasks needs time to notice
    _exit(0);
}

[[noreturn]] void die_by_signal() {
    kill(getpid(), SIGKILL);
    // The first process of a PID namespace is deaf to its own signals, but not to a fault.
    rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    __builtin_trap();
}

// One of "exit-N", "signal", "exhaust-RESOURCE", "when-told" and "never".
[[noreturn]] void perform(Text ending) {
    if (starts_with(ending, "exit-")) _exit(atoi(strchr(ending, '-') + 1));
    if (starts_with(ending, "exhaust-")) exhaust(strchr(ending, '-') + 1);
    if (same(ending, "signal")) die_by_signal();
    while (!same(ending, "when-told") || !inside::told("end")) inside::idle(2 * inside::POLL_SECONDS);
    _exit(0);
}

}  // namespace exit_modes
