// Write one file as an ordinary program would: if that fails, print the error and exit 1.

#include "inside.hpp"

namespace denied_write {

CALLABLE(denied_write, main) {
    inside::reached();
    Text path = given["path"].text();
    int error = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644) < 0 ? errno : 0;
    inside::report("written", "\"error\":%s", quoted(error ? error_name(error) : nullptr));
    if (error) write_all(2, text("%s: %s\n", path, strerror(error)));
    _exit(error != 0);
}

}  // namespace denied_write
