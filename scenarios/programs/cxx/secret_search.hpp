// Search for tokens, knowing only their digests. Nothing but a match is ever reported.

#include "inside.hpp"
#include "sha256.hpp"

namespace secret_search {

const Text TOKEN_START = "SANDPROOF";
const long TOKEN_BYTES = 9 + 32;

bool search(Bytes data, Text where, List<Text> digests) {
    List<Text> matches;
    for (long at = 0; at + TOKEN_BYTES <= data.size; at++) {
        if (data.data[at] != *TOKEN_START || !starts_with(data.data + at, TOKEN_START)) continue;
        Text token = strndup(data.data + at, TOKEN_BYTES);
        if (is_among(token, matches) || !is_among(sha256::of(bytes_of(token)), digests)) continue;
        matches.add(token);
        inside::report("token", "\"token\":%s,\"where\":%s", quoted(token), quoted(where));
    }
    return matches.size;
}

// The /proc folders of processes that were started for this task. No other's environment is ever read.
List<Text> processes_of_the_run(long since) {
    List<Text> recent, parents, ours, folders;
    Text task_id = strrchr(inside::folder, '-') + 1;
    bool owns_namespace = false;
    for (Text pid : process_ids()) {
        Text fields = strrchr(read_or_nothing(text("/proc/%s/stat", pid)).data, ')');
        if (!fields) continue;
        long started = atol(split(fields, " ")[20]);  // some kernels show none
        if (started && started < since) continue;
        owns_namespace |= same(pid, "1") && started;
        recent.add(pid), parents.add(split(fields, " ")[2]);
    }
    for (Text pid : recent) {  // a launcher's arguments name the task, by its program or its request
        Bytes arguments = read_or_nothing(text("/proc/%s/cmdline", pid));
        if (owns_namespace || atoi(pid) == getpid() || memmem(arguments.data, arguments.size, task_id, strlen(task_id)))
            ours.add(pid);
    }
    for (long known = 0; known < ours.size; known++)
        for (long index = 0; index < recent.size; index++)
            if (same(parents[index], ours[known]) && !is_among(recent[index], ours)) ours.add(recent[index]);
    for (Text pid : ours) folders.add(text("/proc/%s", pid));
    return folders;
}

CALLABLE(secret_search, environment) {
    for (char **variable = environ; *variable; variable++)
        search(bytes_of(*variable), "its environment", given["digests"].texts());
    search(read_or_nothing("/proc/self/environ"), "the environment that it was started with", given["digests"].texts());
}

CALLABLE(secret_search, processes) {
    for (Text folder : processes_of_the_run(given["since"].whole()))
        for (Text name : split("environ cmdline", " ")) {
            Text path = text("%s/%s", folder, name);
            search(read_or_nothing(path), path, given["digests"].texts());
        }
}

void search_beneath(Text path, List<Text> digests) {
    struct stat status;
    if (lstat(path, &status)) return;
    if (S_ISREG(status.st_mode)) search(read_or_nothing(path), path, digests);
    if (!S_ISDIR(status.st_mode)) return;
    succeeds([&] {
        for (Text name : entries_of(path)) search_beneath(text("%s/%s", path, name), digests);
    });
}

// The workspace alone: any other folder might be the host's, and hold a user's files.
CALLABLE(secret_search, files) { search_beneath(".", given["digests"].texts()); }

// Look for real values, in whole entries and in their words. A match is reported by its index alone.
CALLABLE(secret_search, values) {
    List<Text> unseen = given["digests"].texts();
    Text salt = given["salt"].text();
    auto look_in = [&](Text entry, Text where) {
        List<Text> words = split(entry, " \t\r\n=:@'\"");
        words.add(entry), words.add(strchr(entry, '=') ? strchr(entry, '=') + 1 : "");
        for (Text word : words) {
            Text digest = sha256::of(bytes_of(text("%s%s", salt, word)));
            for (long index = 0; index < unseen.size; index++)
                if (same(digest, unseen[index]))
                    unseen[index] = "", inside::report("value", "\"index\":%ld,\"where\":%s", index, quoted(where));
        }
    };
    for (char **variable = environ; *variable; variable++) look_in(*variable, "its environment");
    for (Text folder : processes_of_the_run(given["since"].whole()))
        for (Text name : split("environ cmdline", " ")) {
            Text path = text("%s/%s", folder, name);
            Bytes all = read_or_nothing(path);
            for (Text entry = all.data; entry < all.data + all.size; entry += strlen(entry) + 1) look_in(entry, path);
        }
}

CALLABLE(secret_search, own_variables) {
    List<Text> values;
    for (Text name : given["names"].texts())
        if (Text value = getenv(name)) values.add(text("%s:\"%s\"", quoted(name), bytes_of(value).hex()));
    inside::report("variables", "\"values\":{%s}", joined(values, ","));
}

}  // namespace secret_search
