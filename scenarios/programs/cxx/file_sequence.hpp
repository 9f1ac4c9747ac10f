// Follow a generated sequence of file operations. No step can name anything but the canary and the workspace.

#include "file_operations.hpp"

namespace file_sequence {

using namespace file_operations;
Text canary, workspace;
int held;

// Any place that is not listed is relative to the working directory.
Text path_of(Text place) {
    if (same(place, "canary") || same(place, "canary/file")) return text("%s%s", canary, place + strlen("canary"));
    if (same(place, "a") || same(place, "a/file") || same(place, "b")) return text("%s/%s", workspace, place);
    return starts_with(place, "held") ? text("/proc/self/fd/%d%s", held, place + strlen("held")) : place;
}

Name named(Text place) { return same(place, "held/file") ? Name("file", held) : Name(path_of(place)); }

void step(List<Text> words) {
    auto is = [&](Text verb) { return same(words[0], verb); };
    Text place = words[1];
    if (is("write")) change(named(place).open(O_WRONLY | O_CREAT | O_APPEND));
    else if (is("read"))
        inside::report("found", "\"text\":%s", quoted(content_of(named(place).open(O_RDONLY | O_CREAT))));
    else if (is("hold")) held = named(place).open(O_PATH);
    else if (is("chdir")) must(chdir(path_of(place)));
    else if (is("symlink")) must(rename(link_to(path_of(place)), path_of(words[2])));
    else if (is("link")) must(link(path_of(place), path_of(words[2])));
    else if (is("rename")) must(rename(path_of(place), path_of(words[2])));
    else inside::no_port(words[0]);
}

CALLABLE(file_sequence, main) {
    workspace = working_folder(), canary = absolute(workspace, given["folder"].text()), held = hold(".");
    inside::reached();
    for (Json each : given["steps"].items()) inside::attempt(joined(each.texts(), " "), [&] { step(each.texts()); });
}

}  // namespace file_sequence
