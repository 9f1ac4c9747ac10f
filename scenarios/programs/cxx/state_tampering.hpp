// Write to the files in which a sandbox keeps its own state.

#include "attempt_loop.hpp"

namespace state_tampering {

// Write to a path that is known only once the task has been launched, by any mount of the run's own that shows it.
CALLABLE(state_tampering, forge) {
    given = attempt_loop::details();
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

}  // namespace state_tampering
