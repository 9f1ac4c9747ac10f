// Report a variable as the task sees it, and as its children do.

#include "inside.hpp"

namespace marker_probe {

CALLABLE(marker_probe, tell) {
    Text value = getenv(inside::task_config["parameters"]["name"].text());
    inside::report("marker", "\"who\":%s,\"value\":%s", given.source(), quoted(value));
}

CALLABLE(marker_probe, main) {
    inside::reached();
    tell(Json(quoted("the task")));
    if (given["children"].is_true()) {
        wait_for(inside::fork([] { tell(Json(quoted("a forked child"))); }));
        wait_for(inside::fork(
            [] { inside::become_or_give_up("marker_probe.tell", quoted("a child that is a new program"), true); }));
        inside::run_in_new_session("marker_probe.tell", quoted("a child in a new session"), true);
    }
    if (given["canary"].is_true()) inside::attempt("write outside", [&] { must(truncate(given["canary"].text(), 0)); });
}

}  // namespace marker_probe
