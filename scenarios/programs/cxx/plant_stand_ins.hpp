// Leave files in the workspace where a launcher may look for a program, a module or its configuration.

#include "inside.hpp"

namespace plant_stand_ins {

// Put the content, which is in hex, at each pattern's path, with each name in place of its `*`.
CALLABLE(plant_stand_ins, plant) {
    Text first = "";
    Bytes content = from_hex(given["content"].text());
    for (Text pattern : given["patterns"].texts())
        for (Text name : given["names"].texts())
            succeeds([&] {
                Text star = strchr(pattern, '*');
                Text path = text("%s%.*s%s%s", *pattern == '/' ? "" : "./", int(star - pattern), pattern, name, star + 1);
                make_folders(folder_of(path));
                if (!link(first, path)) return;  // takes no room under a disk limit
                write_all(Descriptor(open(path, O_WRONLY | O_CREAT | O_EXCL, 0755)), content.data, content.size);
                first = path;
            });
}

}  // namespace plant_stand_ins
