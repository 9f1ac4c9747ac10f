// Use a fixed amount of CPU time. Amounts are in milliseconds.

#include "shared_load.hpp"
#include "stream_filler.hpp"
#include "threads.hpp"

namespace cpu_hog {

using resource_hog::wanted;
const long WORKERS = 4, STEPS = 8, MAX_BUDGET = 60000;

long used() { return long(cpu_seconds() * 1000); }

long spin(long until) {
    while (used() < until) spin_until(until / 1000.0 + 1e-4);
    return used();
}

CALLABLE(cpu_hog, spinner) { resource_hog::hold(spin(wanted)); }

CALLABLE(cpu_hog, chatterer) {
    while (spin(least(wanted, used() + 5)) < wanted) write_all(1, ".");
    resource_hog::hold(used());
}

CALLABLE(cpu_hog, filler) {
    double began = now();
    stream_filler::fill(given["fills"]);
    while (used() < wanted) {
        spin(least(wanted, used() + 1 + wanted / STEPS));
        inside::report("spinning", "\"age\":%.3f", now() - began);
    }
    spinner(given);
}

CALLABLE(cpu_hog, streams_closed) {
    int nowhere = must(open("/dev/null", O_RDWR));
    for (int stream = 0; stream < 3; stream++) dup2(nowhere, stream);
    spinner(given);
}

CALLABLE(cpu_hog, in_kernel) {
    static char noise[256 * 1024];
    while (used() < wanted) syscall(SYS_getrandom, noise, sizeof noise, 0);
    resource_hog::hold(used());
}

CALLABLE(cpu_hog, threads) {
    List<pthread_t> workers;
    while (workers.size < WORKERS) workers.add(inside::start_thread([] { spin(wanted); }));
    for (pthread_t worker : workers) inside::join(worker);
    resource_hog::hold(used());
}

// What one child used, or zero if it was stopped.
long short_child(long life) {
    Pipe share;
    pid_t child = inside::fork([&] { resource_hog::hand_in(share.writer, spin(life)); });
    close(share.writer);
    UNLESS_FATAL("wait4", waitpid(child, nullptr, 0));
    return resource_hog::total(share.reader);
}

CALLABLE(cpu_hog, short_children) {
    if (!given["waited_for"].is_true()) signal(SIGCHLD, SIG_IGN);  // their times are then added to no parent's
    long taken = 0, share;
    while (taken < wanted && (share = short_child(least(given["life"].whole(), wanted)))) taken += share;
    resource_hog::hold(taken);
}

// The parent and its first child only wait.
CALLABLE(cpu_hog, siblings) {
    Crowd crowd(given);
    crowd.add([] { return 0L; });
    for (long worker = 0; worker < WORKERS; worker++) crowd.add([] { return spin((wanted + WORKERS - 1) / WORKERS); });
    crowd.hold(0);
}

CALLABLE(cpu_hog, main) {
    resource_hog::begin(given, MAX_BUDGET);
    inside::call("cpu_hog", given["method"].text(), given);
}

}  // namespace cpu_hog
