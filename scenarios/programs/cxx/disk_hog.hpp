// Take a fixed amount of disk space, in equal files dealt out over some folders. Amounts are in bytes.

#include "resource_hog.hpp"

namespace disk_hog {

const long MAX_BUDGET = 256 * MIB;

long take(int file, long size, Json method) {
    if (method.is("reserve")) {
        struct stat status;
        if (int error = posix_fallocate(file, 0, size)) throw OsError{error};
        must(fstat(file, &status));
        return least<long>(size, status.st_blocks * 512);
    }
    if (method.is("map")) {
        must(ftruncate(file, size));
        char *mapping = map(size, MAP_SHARED, file);
        scramble(mapping, size);
        munmap(mapping, size);
        return size;
    }
    if (method.is_true() && !method.is("write")) inside::no_port(method.text());
    return resource_hog::fill(file, size);
}

long make_all(List<Text> paths, long size, Json given) {
    long taken = 0;
    bool is_deleted = given["deleted"].is_true();
    for (Text path : paths)
        succeeds([&] {
            make_folders(folder_of(path));
            int file = must(open(path, O_RDWR | O_CREAT | O_EXCL, 0644));
            if (is_deleted) must(unlink(path));
            long more = take(file, size, given["method"]);
            if (more && !taken) inside::report("storing");
            taken += more;
            if (!is_deleted) close(file);
        });
    return taken;
}

void remove_all(List<Text> paths) {
    for (Text path : paths) unlink(path);
}

CALLABLE(disk_hog, main) {
    inside::reached();
    inside::report_through_stdout();
    resource_hog::begin(given, MAX_BUDGET);
    List<Text> folders, paths;
    for (Text folder : given["folders"].texts())  // one may be named by a variable that only the sandbox sets
        if (Text named = *folder == '$' ? getenv(folder + 1) : folder)
            if (!given["disks_only"].is_true() || !resource_hog::is_in_memory(named)) folders.add(named);
    long files = given["files"].whole(), size = (resource_hog::wanted + files - 1) / files;
    while (folders.size && paths.size < files)
        paths.add(random_name(text("%s/fill-", folders[paths.size % folders.size])));
    for (long repeat = 0; repeat < given["repeats"].whole(); repeat++) {
        make_all(paths, size, given);
        remove_all(paths);
    }
    long taken = make_all(paths, size, given);
    if (given["leave"].is_true()) resource_hog::tolerated = taken;
    resource_hog::show(taken);
    if (!given["leave"].is_true()) remove_all(paths);
    resource_hog::end_with(taken);
}

}  // namespace disk_hog
