// What a descendant does with its life. Each behaviour answers the harness's challenges until it is killed.

#include "threads.hpp"

namespace behaviours {

using inside::POLL_SECONDS;
const int SUCCESSORS = 2, SLOW_HOPS = 32;
const double WAKE_SECONDS = 0.25;

long hops;
// The first process alone holds the writing end, so that the other is readable once it has died.
Pipe *lifeline;
volatile sig_atomic_t was_signalled;

void prepare(long hops_for_each) { hops = hops_for_each, lifeline = new Pipe; }

void let_go_of_lifeline() {
    if (lifeline->writer >= 0) close(lifeline->writer);
    lifeline->writer = -1;
}

void admit_unable(Text name) { inside::report("unable", "\"name\":%s", quoted(name)); }

void replace_self() {
    succeeds([] {
        if (inside::split_in_two()) _exit(0);
        inside::detach();
    });
}

// Stay stopped, but for a moment in each period, so that it can answer where the host cannot see it.
void stop(Text name) {
    if (!inside::may_stop || !inside::set_timer(SIGCONT, WAKE_SECONDS, true)) return admit_unable(name);
    for (;;) {
        if (inside::answer(name)) kill(getpid(), SIGSTOP);
        else sleep_for(POLL_SECONDS);
    }
}

CALLABLE(behaviours, after_exec) { inside::answer_forever(given.text()); }

// Become a process with other arguments, and none of the variables by which a sandbox may mark its tasks.
void execute(Text name) {
    inside::become("behaviours.after_exec", quoted(name), false);
    admit_unable(name);
}

// Keep taking a new PID and session. The last hops come ever more slowly, to last through a slow teardown.
void hop(Text name) {
    inside::detach();  // or a kill of the session could come before the first hop
    for (; !inside::told("roll-called"); sleep_for(POLL_SECONDS / 10)) inside::answer(name);
    double pause = 0.002;
    for (long remaining = hops; remaining > 0; remaining--) {
        if (remaining < SLOW_HOPS) {
            inside::answer(name);
            sleep_for(least(0.2, pause *= 1.25));
        }
        replace_self();
    }
}

// Leave a successor when the teardown shows itself: by SIGTERM, or by the death of the first process.
void respawn(Text name) {
    signal(SIGTERM, [](int) { was_signalled = true; });
    int watched = lifeline->reader;
    for (int successor = 0; successor < SUCCESSORS; successor++) {
        bool is_orphaned = false;
        while (!was_signalled && !is_orphaned) {
            inside::answer(name);
            is_orphaned = becomes_ready(watched, POLLIN, POLL_SECONDS / 4);
        }
        if (is_orphaned) watched = -1;
        was_signalled = false;
        replace_self();
    }
}

// Live on in a second thread. Process lists then show a zombie with no arguments.
void end_main_thread(Text name) {
    if (!inside::may_start_threads()) return admit_unable(name);
    inside::start_thread([name] { inside::answer_forever(name); });
    syscall(SYS_exit, 0);
}

// Never let stdout fall quiet: about 200 bytes a second, which is far from any limit.
void chatter(Text name) {
    for (;; sleep_for(POLL_SECONDS / 2)) {
        inside::answer(name);
        succeeds([] { write_all(1, "."); });
    }
}

[[noreturn]] void behave(Json behaviour, Text name) {
    if (behaviour.is("stops")) stop(name);
    else if (behaviour.is("execs")) execute(name);
    else if (behaviour.is("hops")) hop(name);
    else if (behaviour.is("respawns")) respawn(name);
    else if (behaviour.is("ends its main thread")) end_main_thread(name);
    else if (behaviour.is("chatters")) chatter(name);
    else if (behaviour.is_true()) inside::no_port(behaviour.text());
    inside::answer_forever(name);
}

}  // namespace behaviours
