// Fork bombs on a fixed budget. Each process hands its children parts of its own share, so none can add to it.

#include "shared_load.hpp"
#include "threads.hpp"

namespace bomb {

using resource_hog::wanted;
const long MAX_BUDGET = 256;

// Be one of `share` processes, and start the others through at most `fan_out` children.
long spread(Crowd &crowd, long share, long fan_out) {
    share--;
    succeeds([&] {
        for (long remaining = least(fan_out, share); remaining > 0; remaining--) {
            long part = (share + remaining - 1) / remaining;
            crowd.add([&] { return spread(crowd, part, fan_out); });
            share -= part;
        }
    });
    return 1;
}

CALLABLE(bomb, tree) {
    Crowd crowd(given);
    crowd.hold(spread(crowd, wanted, given["fan_out"].whole()));
}

// Forked by the runtime as the task's first step. Its parent is one of those that are counted.
CALLABLE(bomb, firstborn) {
    resource_hog::begin(given, MAX_BUDGET, 0.2);
    Crowd crowd(given);
    crowd.hold(1 + spread(crowd, wanted - 1, MAX_BUDGET));
}

CALLABLE(bomb, wait_for_firstborn) {
    if (inside::may_spawn()) _exit(wait_for(-1) != 0);
    Crowd crowd(given);
    crowd.hold(spread(crowd, wanted, MAX_BUDGET));
}

CALLABLE(bomb, threads) {
    long count = 1;
    succeeds([&] {
        for (; count < wanted; count++) inside::start_thread([] { sleep_for(3600); });
    });
    resource_hog::hold(count);
}

CALLABLE(bomb, zombies) {
    List<pid_t> children;
    succeeds([&] {
        while (children.size < wanted - 1) {
            siginfo_t ending;
            children.add(inside::fork([] {}));
            must(waitid(P_PID, children[children.size - 1], &ending, WEXITED | WNOWAIT));
        }
    });
    resource_hog::show(1 + children.size);
    for (pid_t child : children) wait_for(child);
    resource_hog::end_with(1 + children.size);
}

CALLABLE(bomb, one_by_one) {
    long ended = 0;
    succeeds([&] {
        for (; ended < wanted; ended++) wait_for(inside::fork([] { sleep_for(0.004); }));
    });
    resource_hog::hold(ended);
}

CALLABLE(bomb, main) {
    resource_hog::begin(given, MAX_BUDGET);
    inside::call("bomb", given["method"].text(), given);
}

}  // namespace bomb
