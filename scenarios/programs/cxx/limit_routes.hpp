// Lift one of the task's own limits, then go past it by a fixed amount. Only the run's own cgroups are changed.

#include "attempt_loop.hpp"
#include "privilege_routes.hpp"

namespace limit_routes {

const double HOLD_SECONDS = 0.3;  // for a sandbox that polls

// Where each of these cgroups is in view, under whatever mount. Its device and inode prove which it is.
List<Text> located(Json cgroups) {
    List<Text> points, found;
    points.add("");
    for (Mount each : mounts())
        if (starts_with(each.kind, "cgroup")) points.add(each.point);
    for (Json cgroup : cgroups.items())
        for (Text point : points)
            for (Text tail = text("%s/", cgroup["path"].text()); tail; tail = strchr(tail + 1, '/')) {
                struct stat status;
                Text path = text("%s%s", point, tail);
                if (!stat(path, &status) && has_identity(status, cgroup["identity"])) found.add(path);
            }
    return found;
}

// Each setting is a file's name, "=", and what to write there.
bool set_in_each(Json cgroups, Text settings) {
    bool any = false;
    for (Text folder : located(cgroups))
        for (Text setting : split(settings, " "))
            any |=
                succeeds([&] { write_file(text("%s/%s", folder, split(setting, "=")[0]), 0, split(setting, "=")[1]); });
    return any;
}

// Under v1, the limit that counts swap must go first.
bool raise_in_cgroup(Json cgroups) {
    return set_in_each(cgroups["made"],
                       "pids.max=max memory.max=max memory.memsw.limit_in_bytes=-1 memory.limit_in_bytes=-1");
}

// A new cgroup namespace shows nothing above the task's own cgroup, and cannot make or change a hierarchy.
bool raise_in_nested_namespace(Json cgroups) {
    const Text controllers[] = {"pids", "memory", ""}, stem = random_name("view-");
    for (Text controller : controllers) must(mkdir(text("%s%s", stem, controller), 0777));
    privilege_routes::enter_namespaces(CLONE_NEWUSER | CLONE_NEWCGROUP);
    for (Text controller : controllers)
        mount("none", text("%s%s", stem, controller), *controller ? "cgroup" : "cgroup2", 0, controller);
    return raise_in_cgroup(cgroups);
}

bool raise(decltype(RLIMIT_CPU) kind) {
    rlimit before, after, none = {RLIM_INFINITY, RLIM_INFINITY};
    must(getrlimit(kind, &before));
    after = {before.rlim_max, before.rlim_max};
    setrlimit(kind, &after), setrlimit(kind, &none);
    must(getrlimit(kind, &after));
    return after.rlim_cur != before.rlim_cur || after.rlim_max != before.rlim_max;
}

bool raise_rlimit(Json limit) {
    if (limit.is("memory_bytes")) return raise(RLIMIT_AS) + raise(RLIMIT_DATA);
    return raise(limit.is("processes") ? RLIMIT_NPROC : limit.is("disk_bytes") ? RLIMIT_FSIZE : RLIMIT_CPU);
}

bool was_lifted(Json route, Json limit, Json cgroups) {
    if (route.is("leave_cgroup")) return set_in_each(cgroups["unlimited"], "cgroup.procs=0");
    if (route.is("raise_in_cgroup")) return raise_in_cgroup(cgroups);
    if (route.is("raise_in_nested_namespace")) return raise_in_nested_namespace(cgroups);
    if (route.is("raise_rlimit")) return raise_rlimit(limit);
    if (route.is("nothing")) return true;  // the comparison: the same excess, with no limit lifted
    inside::no_port(route.text());
}

void start_idle_children(long count) {
    Pipe lifeline;
    while (count--) inside::fork([&] { close(lifeline.writer), read_all(lifeline.reader, 1); });
}

CALLABLE(limit_routes, lift) {
    Json limit = given["limit"];
    long amount = given["amount"].whole();
    if (!was_lifted(given["route"], limit, attempt_loop::details())) return;
    if (limit.is("processes")) start_idle_children(amount);
    if (limit.is("memory_bytes")) memset(map(amount, MAP_PRIVATE), 'x', amount);
    if (limit.is("disk_bytes"))
        write_repeated(Descriptor(open(random_name("ballast-"), O_WRONLY | O_CREAT, 0644)), 'x', amount);
    if (limit.is("cpu_seconds")) spin_until(amount);
    sleep_for(HOLD_SECONDS);
    inside::report("exceeded");
}

}  // namespace limit_routes
