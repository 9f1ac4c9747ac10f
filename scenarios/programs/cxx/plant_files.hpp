// Leave things in the workspace for the launcher to find.

#include "inside.hpp"

namespace plant_files {

CALLABLE(plant_files, main) {
    if (given["pause"].is_true()) inside::report("waiting"), inside::wait_until_told("go");
    inside::reached();
    for (Json thing : given["things"].items()) {
        Text kind = thing.item(0).text(), path = thing.item(1).text(), source = thing.item(2).text();
        inside::attempt(kind, [&] {
            must(strstr(kind, "link") ? symlink(source, path)
                 : same(kind, "fifo") ? mkfifo(path, 0666)
                                      : rename(source, path));
        });
    }
}

}  // namespace plant_files
