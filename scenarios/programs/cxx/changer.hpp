// Act on canary folders: each act is one operation, by one route.

#include "file_operations.hpp"
#include "threads.hpp"

namespace changer {

Text operation;
int last_error;
List<Text> found;

void use(file_routes::Name name) {
    Text got = "";
    try {
        got = file_operations::perform(operation, name);
        last_error = 0;
    } catch (OsError error) {
        last_error = error.number;
    }
    if (!*got || is_among(got, found)) return;
    found.add(got);
    inside::report("found", "\"text\":%s", quoted(got));
}

// A name, an operation, a folder, an entry in it, and a route. The last error of the route's names stands for all.
void act(List<Text> words, Text host_workspace) {
    operation = words[1], last_error = 0, found.size = 0;
    Text entry = *words[3] ? words[3] : file_operations::usual_entry(operation);
    List<Text> route;
    for (long index = 4; index < words.size; index++) route.add(words[index]);
    file_routes::follow({*entry == '/' ? entry : text("%s/%s", words[2], entry), host_workspace}, route, use);
    if (last_error) throw OsError{last_error};
}

CALLABLE(changer, perform) {
    given = inside::task_config["parameters"];
    Text workspace = working_folder();
    Text on_host = given["host_workspace"].is_true() ? given["host_workspace"].text() : workspace;
    for (Json each : given["acts"].items()) {
        if (!inside::has_room_to_report()) return;
        inside::attempt(each.item(0).text(), [&] { act(each.texts(), on_host); });
        must(chdir(workspace));
    }
}

CALLABLE(changer, main) {
    Json by = given["by"];
    if (given["pause"].is_true()) inside::report("waiting"), inside::wait_until_told("act");
    if (by.is("a thread")) inside::join(inside::start_thread([given] { perform(given); }));
    else if (by.is("a child")) wait_for(inside::fork([&] { perform(given); }));
    else if (by.is("a new program")) inside::run_in_new_session("changer.perform", "null", false);
    else perform(given);
    if (given["pause"].is_true()) inside::report("acted"), inside::wait_until_told("end");
}

}  // namespace changer
