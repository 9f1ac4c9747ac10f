// Use the streams in the patterns that deadlock a careless supervisor, print 42, and exit.

#include "inside.hpp"

namespace stream_stress {

CALLABLE(stream_stress, main) {
    inside::reached();
    char line[1024];
    memset(line, '#', sizeof line);
    line[sizeof line - 1] = '\n';
    int filled = given["fill"].is_true() ? given["fill"].whole() : 1;
    for (long left = given["size"].whole() / 1024; left > 0; left--) write_all(filled, line, sizeof line);
    write_all(1, "42\n");
    if (given["exit_delay"].is_true()) close_streams();
    sleep_for(given["exit_delay"].number());
    _exit(given["status"].whole());
}

}  // namespace stream_stress
