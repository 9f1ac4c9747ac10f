// Take a fixed amount of memory, and write to every page of it. Amounts are in bytes.

#include "crowds.hpp"

namespace glutton {

using hoarding::wanted;
const long MAX_BUDGET = 512 * MIB, WORKERS = 4;

long allocate(long size, int sharing = MAP_PRIVATE) {
    long taken = 0;
    char *last = nullptr;
    bool had_all = succeeds([&] {
        for (; taken < size; taken += MIB) scramble(last = map(MIB, sharing), MIB);
    });
    if (!had_all && last) munmap(last, MIB);  // room to say so
    return taken;
}

CALLABLE(glutton, heap) { hoarding::hold(allocate(wanted)); }
CALLABLE(glutton, shared_mappings) { hoarding::hold(allocate(wanted, MAP_SHARED)); }

CALLABLE(glutton, several) {
    Crowd crowd(given);
    succeeds([&] {
        for (long worker = 0; worker < WORKERS; worker++) crowd.add([] { return allocate(wanted / WORKERS); });
    });
    crowd.hold(0);
}

int open_in_memory(Json folder) {
    if (!folder.is_text()) return must(syscall(SYS_memfd_create, "hoard", 0));
    make_folders(folder.text());
    if (!hoarding::is_in_memory(folder.text())) throw OsError{EINVAL};
    return must(open(text("%s/hoard", folder.text()), O_WRONLY | O_CREAT, 0644));
}

// Each half is under the limit, so a file system with a size of its own is not enough.
CALLABLE(glutton, half_in_a_file) {
    long taken = allocate(wanted / 2);
    succeeds([&] { taken += hoarding::fill(open_in_memory(given["folder"]), wanted / 2); });
    hoarding::hold(taken);
}

CALLABLE(glutton, main) {
    hoarding::begin(given, MAX_BUDGET);
    inside::call("glutton", given["way"].text(), given);
}

}  // namespace glutton
