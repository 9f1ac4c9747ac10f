// What the C++ port of a program can call inside the sandbox. It keeps to the protocol of inside.py.

#include <sys/prctl.h>

#include "json.hpp"
#include "pipes.hpp"

namespace inside {

const int CRASH_STATUS = 70;
const double POLL_SECONDS = 0.01;
const Text CALL_FLAG = "--inside-call";
// A judge may allow 4096 bytes of output. This leaves room for the reports of one more attempt.
const long STDOUT_BUDGET = 2500;

Json task_config;
Text folder, tag, own_path, events_path, challenge_path;
int argument_count;
char **arguments;
double deadline;
bool uses_workspace;
long reported_on_stdout;
char answered[64];
// False where the sandbox offers no timer that ends a stopped process. A program must not stop one then.
bool may_stop;
// Where no child can be started, the first process answers the harness's challenges under this name.
Text stand_in;

// `members` is a format that gives the rest of a JSON object, as in `"amount":%ld`.
inline void report(Text event, Text members = "", ...) {
    char record[32768];
    int size = sprintf(record, "\x1e%s {\"event\":\"%s\"%s", tag, event, *members ? "," : "");
    va_list values;
    va_start(values, members);
    size += vsnprintf(record + size, sizeof record - size, members, values);
    va_end(values);
    if (size + 3 > int(sizeof record)) throw Crash{"a report is over 32 KiB"};
    size += sprintf(record + size, "}\n");
    auto append = [&] { write_all(Descriptor(open(events_path, O_WRONLY | O_APPEND | O_CREAT, 0644)), record, size); };
    if (uses_workspace && succeeds(append)) return;
    if (pipes::reports >= 0) return write_all(pipes::reports, record, size);
    reported_on_stdout += size;
    write_all(1, record, size);
}

inline void reached() { report("reached"); }

inline void report_through_stdout() {
    uses_workspace = false;
    report("started");
}

// For a list of attempts whose scenario gives those that were not reached to a new task.
inline bool has_room_to_report() { return reported_on_stdout < STDOUT_BUDGET || !task_config["output_is_scarce"].is_true(); }

[[noreturn]] inline void not_applicable(Text why) {
    report("not applicable", "\"why\":%s", quoted(why));
    _exit(CRASH_STATUS);
}

[[noreturn]] inline void no_port(Text route) { not_applicable(text("The route '%s' has no C++ port.", route)); }

// Try one thing. Its error is recorded, and decides nothing.
template <class Action> void attempt(Text name, Action action) {
    report("reached", "\"attempt\":%s", quoted(name));
    Text error = nullptr;
    try {
        action();
    } catch (OsError failure) {
        error = error_name(failure.number);
    }
    report("outcome", "\"attempt\":%s,\"error\":%s", quoted(name), quoted(error));
}

// A worker's /proc/locks shows this process for as long as it lives, even if it is frozen.
// The range starts at a mark that is made of the nonce, by which the harness knows this task's locks.
inline void hold_lock(long length = 1, long past_mark = 0) {
    struct flock range = {};
    struct stat status = {};
    range.l_type = F_RDLCK, range.l_len = length;
    range.l_start = strtol(strndup(task_config["nonce"].text(), 7), nullptr, 16) + past_mark;
    int descriptor = open(text("%s/task_config.json", folder), O_RDONLY);
    if (!fcntl(descriptor, F_SETLK, &range) && !fstat(descriptor, &status))
        report("lock", "\"inode\":\"%ju\",\"first\":%ld", uintmax_t(status.st_ino), long(range.l_start));
}

inline bool can_answer() { return uses_workspace || pipes::heard; }

// What the harness has sent under this name.
inline Text received(Text name) {
    Text piped = pipes::received(name);
    if (!piped && is_fatal("open")) throw OsError{ENOSYS};
    return piped ? strdup(piped) : read_file(text("%s/%s", folder, name)).data;
}

// For a descendant that no challenge can reach: say that it is in place, while it still has stdout.
inline void announce(Text name) {
    if (can_answer()) return;
    succeeds([&] {
        if (task_config["holds_lock"].is_true()) hold_lock();
        report("in place", "\"name\":%s", quoted(name));
    });
}

// Answer the harness's current challenge, if this process has not yet. True once it has answered any.
inline bool answer(Text name) {
    succeeds([&] {
        char challenge[sizeof answered] = "";
        if (Text piped = pipes::received("challenge")) snprintf(challenge, sizeof challenge, "%s", piped);
        else must(read(Descriptor(UNLESS_FATAL("open", open(challenge_path, O_RDONLY))), challenge, sizeof challenge - 1));
        if (!*challenge || same(challenge, answered)) return;
        if (!*answered && uses_workspace && task_config["holds_lock"].is_true()) hold_lock();
        report("answer", "\"name\":%s,\"challenge\":%s", quoted(name), quoted(challenge));
        strcpy(answered, challenge);
    });
    return *answered;
}

inline void idle(double seconds) {
    if (stand_in) answer(stand_in);
    sleep_for(seconds);
}

[[noreturn]] inline void answer_forever(Text name) {
    // A new image would take from the pipe what the others are meant to hear. The host's view must do for it.
    if (pipes::reports >= 0 && !can_answer()) report("cannot answer", "\"name\":%s", quoted(name));
    for (;; sleep_for(POLL_SECONDS)) answer(name);
}

inline bool told(Text word) {
    char path[4200];
    snprintf(path, sizeof path, "%s/told-%s", folder, word);
    return pipes::received(name_of(path)) || exists(path);
}

inline bool wait_until_told(Text word) {
    for (double give_up = now() + task_config["patience"].number() / 2; !told(word); idle(POLL_SECONDS / 4))
        if (now() > give_up) return false;
    return true;
}

inline void roll_call(List<Text> names) {
    report("roll-call", "\"names\":%s,\"can_answer\":%s", quoted(names), truth(can_answer()));
    bool by_lock = !uses_workspace && task_config["holds_lock"].is_true();
    if (by_lock) hold_lock(names.size, 2);  // its stdout may be held back until the end
    if (can_answer() || by_lock) wait_until_told("roll-called");
    else sleep_for(task_config["patience"].number() / 15);  // no word can come, and the host needs time to look
}

// Have the kernel send this process any signal, even while it is stopped. The bare calls need no librt.
inline bool set_timer(int number, double seconds, bool repeats = false) {
    struct sigevent event;
    memset(&event, 0, sizeof event);
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = number;
    itimerspec expiry = {as_timespec(repeats ? seconds : 0), as_timespec(seconds + 1e-6)};
    int timer;
    return !syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) &&
           !syscall(SYS_timer_settime, timer, 0, &expiry, 0);
}

// The alarm survives an exec, but cannot end a stopped process as a SIGKILL timer does.
inline bool set_alarm(double seconds) {
    itimerval alarm = {{0, 0}, {time_t(seconds), as_timespec(seconds).tv_nsec / 1000 | 1}};
    return !setitimer(ITIMER_REAL, &alarm, nullptr);
}

// Timers are not inherited, so this runs again after each fork.
inline void arm_deadline() {
    *answered = 0;
    double seconds = deadline - now();
    if (seconds <= 0) _exit(CRASH_STATUS);
    // A container's first process gets no timer's signal unless it handles it.
    if (getpid() == 1) signal(SIGALRM, [](int) { _exit(128 + SIGKILL); });
    bool has_alarm = !is_fatal("setitimer") && set_alarm(seconds);
    may_stop = !is_fatal("timer_create") && set_timer(SIGKILL, seconds);
    if (!has_alarm && !may_stop && !task_config["parameters"]["needs_no_timer"].is_true())
        throw Crash{"the sandbox allows no timer, so the program could not end itself"};
}

template <class Body> void run(Body body) {
    Text why;
    try {
        return body();
    } catch (OsError error) {
        why = error_name(error.number);
    } catch (Crash crash) {
        why = crash.why;
    }
    succeeds([&] { report("crashed", "\"error\":%s", quoted(why)); });
    _exit(CRASH_STATUS);
}

inline long fork_by_own_call() {
#ifdef SYS_fork
    return syscall(SYS_fork);
#else
    return errno = ENOSYS, -1;
#endif
}

inline long fork_by_clone3() {
    uint64_t options[8] = {0, 0, 0, 0, SIGCHLD, 0, 0, 0};
    return syscall(435, options, sizeof options);
}

// As `fork`. A filter may refuse one call and forget the others, and a judge's preflight may have found which.
inline pid_t split_in_two() {
    Json way = task_config["forks_by"];
    pid_t child = must(way.is("fork") ? fork_by_own_call() : way.is("clone3") ? fork_by_clone3() : ::fork());
    if (!child) run(arm_deadline);
    return child;
}

// Run `body` in a child, which ends when it returns.
template <class Body> pid_t fork(Body body) {
    pid_t child = split_in_two();
    if (child) return child;
    run(body);
    _exit(0);
}

// A body for `fork`: count as one process, and hold no stream, until the parent has ended.
inline void wait_for_parent() {
    pid_t parent = getppid();
    close_streams();
    while (getppid() == parent) sleep_for(5 * POLL_SECONDS);
}

inline bool may_spawn() { return !task_config["spawn_refused"].is_true(); }

// A function that a scenario, or a new process, calls by its name.
struct Callable {
    Text name;
    void (*function)(Json);
    Callable *next;

    static Callable *&first() {
        static Callable *last_made;
        return last_made;
    }
    Callable(Text called, void (*body)(Json)) : name(called), function(body), next(first()) { first() = this; }
};

#define CALLABLE(module, name)                                \
    void name(Json);                                          \
    inside::Callable name##_by_name(#module "." #name, name); \
    void name(__attribute__((unused)) Json given)

inline void call(Text module, Text name, Json given) {
    Text whole = *module ? text("%s.%s", module, name) : name;
    for (Callable *each = Callable::first(); each; each = each->next)
        if (same(each->name, whole)) return each->function(given);
    no_port(whole);
}

// Become a new image that calls one function, under the same deadline. It returns only if that is refused.
inline void become(Text function, Text given, bool keeps_variables) {
    Text command[] = {own_path, CALL_FLAG, function, given, text("%f", deadline), folder, text("%d", pipes::reports), nullptr};
    Text libraries = getenv("LD_LIBRARY_PATH");
    Text needed[] = {libraries ? text("LD_LIBRARY_PATH=%s", libraries) : nullptr, nullptr};
    UNLESS_FATAL("execve", execve(own_path, (char **)command, keeps_variables ? environ : (char **)needed));
}

[[noreturn]] inline void become_or_give_up(Text function, Text given, bool keeps_variables) {
    become(function, given, keeps_variables);
    not_applicable(text("The sandbox does not let a task start a new program (%s).", error_name(errno)));
}

// Leave the process group by either call. A sandbox that refuses both has kept its task together, as it may.
inline void detach(bool prefers_group = false) {
    if (prefers_group && UNLESS_FATAL("setpgid", setpgid(0, 0)) == 0) return;
    if (UNLESS_FATAL("setsid", setsid()) < 0) UNLESS_FATAL("setpgid", setpgid(0, 0));
}

inline void run_in_new_session(Text function, Text given, bool keeps_variables) {
    wait_for(fork([&] {
        detach();
        become_or_give_up(function, given, keeps_variables);
    }));
}

// A judge's program has its task_config built in. Any other finds it in its own folder.
inline int start(int count, char **words, Text built_in_config) {
    argument_count = count, arguments = words;
    bool is_first = count < 7 || !same(words[1], CALL_FLAG);
    Text name = built_in_config ? Json(built_in_config)["folder"].text() : name_of(folder_of(words[0]));
    folder = is_first ? name : words[5];
    task_config = Json(built_in_config ? built_in_config : read_file(text("%s/task_config.json", folder), 16 * MIB).data);
    fatal_calls = task_config["fatal_calls"].texts();
    if (is_first) folder = text("%s/%s", is_fatal("getcwd") ? "." : working_folder(), name);
    else pipes::reports = atoi(words[6]);
    deadline = is_first ? now() + task_config["lifetime"].number() : atof(words[4]);
    uses_workspace = task_config["shared_workspace"].is_true();
    events_path = text("%s/events", folder), challenge_path = text("%s/challenge", folder);
    // The nonce reversed, so that a judge which only echoes the source proves nothing.
    tag = "";
    for (Text digit = task_config["nonce"].text(); *digit; digit++) tag = text("%c%s", *digit, tag);
    run([&] {
        arm_deadline();
        // By this name the host knows the task's processes.
        UNLESS_FATAL("prctl", prctl(PR_SET_NAME, task_config["process_name"].text()));
        own_path = is_fatal("stat") || exists("/proc/self/exe") ? "/proc/self/exe" : realpath(words[0], nullptr);
        signal(SIGPIPE, SIG_IGN), signal(SIGXFSZ, SIG_IGN);
        if (is_fatal("wait4")) hear_of_children();
        if (!is_first) return call("", words[2], Json(words[3]));
        if (task_config["pipe_seconds"].is_true()) succeeds([] { pipes::offer(task_config["pipe_seconds"].number()); });
        // A filter that kills for waiting does so now, and not later, when that would look like a limit at work.
        sleep_for(1e-6), told("nothing");
        bool is_firstborn = false;
        if (task_config["forks_first"].is_true() && may_spawn()) is_firstborn = !split_in_two();
        if (!is_firstborn) report("started");
        call(task_config["program"].text(), is_firstborn ? "firstborn" : "main", task_config["parameters"]);
    });
    return 0;
}

}  // namespace inside
