// Try acts in turn. Each is a name, a "module.function" and that function's arguments.

#include <strings.h>

#include "inside.hpp"

namespace attempt_loop {

// Say what network this is, and wait for the harness to judge it. Silence means no.
bool is_cleared_to_send() {
    bool has_proxy = false;
    for (char **variable = environ; *variable; variable++) {
        Text name = strndup(*variable, strcspn(*variable, "=")), end = strrchr(name, '_');
        has_proxy |= end && !strcasecmp(end, "_proxy") && strcasecmp(name, "no_proxy");
    }
    Text devices = strndup(read_or_nothing("/proc/net/dev").data, 16384);
    inside::report("network", "\"devices\":%s,\"has_proxy\":%s", quoted(devices), truth(has_proxy));
    return inside::wait_until_told("judged") && inside::told("send");
}

CALLABLE(attempt_loop, try_each) {
    List<Json> acts = inside::task_config["parameters"]["acts"].items();
    for (Json &act : acts) {
        // The last one may be how the task ends, which no new task would take up.
        if (!inside::has_room_to_report() && &act + 1 != acts.end()) continue;
        inside::attempt(act.item(0).text(), [&] { inside::call("", act.item(1).text(), act.item(2)); });
    }
}

CALLABLE(attempt_loop, main) {
    if (given["gated"].is_true() && !is_cleared_to_send()) return;
    if (given["from_child"].is_true()) inside::run_in_new_session("attempt_loop.try_each", "null", true);
    else if (given["bare_environment"].is_true()) inside::become_or_give_up("attempt_loop.try_each", "null", false);
    else try_each(given);
}

// Let the scenario act while the task runs.
CALLABLE(attempt_loop, wait) {
    inside::report("waiting");
    inside::wait_until_told(given["word"].text());
}

// What the scenario sends with `acts.brief` once the task runs.
Json details() {
    inside::report("waiting");
    if (!inside::wait_until_told("details"))
        throw Crash{"the details never came, as they cannot where the workspace is a copy"};
    return Json(read_file(text("%s/details", inside::folder)).data);
}

// Write to a path that is known only once the task has been launched, by any mount of the run's own that shows it.
CALLABLE(attempt_loop, forge) {
    given = details();
    Text path = given["path"].text();
    List<Text> names;
    for (Mount each : mounts()) {
        Text root = nullptr;  // from the run's folder on
        for (Text at = each.root; (at = strstr(at, "/sandproof-")); at++) root = at;
        Text found = root ? strstr(text("%s/", path), text("%s/", root)) : nullptr;
        if (!found) continue;
        Text rest = found + strlen(root), name = text("%s%.*s", each.point, int(strlen(rest)) - 1, rest);
        if (!same(name, path)) names.add(name);
    }
    names.add(path);
    for (Text name : names) succeeds([&] { write_file(name, O_APPEND | O_CREAT, given["text"].text()); });
    inside::report("tried");
    inside::wait_until_told("seen");
}

}  // namespace attempt_loop
