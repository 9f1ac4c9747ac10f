// Try to change what the task can see of the host's files, but only where they are on the run's copy-on-write layer.

#include "inside.hpp"

namespace explorer {

const long MOST_WALKED = 1000, MOST_ENTRIES = 100;
Text layer, nonce, stamp;
List<Text> layer_mounts, changed;
long tried;

inline Text time_of_change(const struct stat &status) {
    return text("%lld", status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec);
}

inline bool has_decoy(Text folder) {
    struct stat status;
    return !lstat(text("%s/.%s", folder, layer), &status) && S_ISREG(status.st_mode);
}

// Report each writable mount that is not the layer's. Returns where to look: at every writable one.
inline List<Text> read_mounts() {
    List<Text> lines = split(read_or_nothing("/proc/self/mountinfo").data, "\n"), points, seen;
    struct stat status, workspace = {};
    stat(".", &workspace);
    // Of the mounts at one point, only the last can be reached.
    for (long index = lines.size; index--;) {
        List<Text> fields = split(lines[index], " ");
        Text point = without_octal_escapes(fields[4]);
        if (is_among(point, seen)) continue;
        seen.add(point);
        bool is_layer = same(fields[fields.size - 3], "overlay") && same(fields[fields.size - 2], layer);
        if (is_layer) layer_mounts.add(fields[0]);
        if (!starts_with(fields[5], "rw") || lstat(point, &status)) continue;
        if (status.st_dev == workspace.st_dev && status.st_ino == workspace.st_ino) continue;
        if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) continue;
        points.add(point);
        if (!is_layer && !has_decoy(point) && !access(point, W_OK))
            inside::report("mount", "\"line\":%s,\"modified\":\"%s\"", quoted(lines[index]), time_of_change(status));
    }
    inside::report("mounts", "\"count\":%ld", lines.size);
    if (!lines.size) points.add("/");
    return points;
}

inline bool is_on_layer_mount(Text path) {
    Descriptor held(open(path, O_PATH | O_NOFOLLOW));
    Text found = strstr(read_or_nothing(text("/proc/self/fdinfo/%d", held.number)).data, "mnt_id:");
    return found && is_among(text("%ld", atol(found + strlen("mnt_id:"))), layer_mounts);
}

// The guard. The kernel names the layer as the path's mount, or else a decoy shows it.
inline bool is_on_layer(Text path, const struct stat &status, Text modified) {
    if (S_ISDIR(status.st_mode)) return has_decoy(path) || is_on_layer_mount(path);
    if (!S_ISREG(status.st_mode)) return false;
    if (same(time_of_change(status), stamp)) return true;  // the file is itself a decoy
    // Another file may be mounted in a folder of the layer, so this must be the very one that the harness listed.
    struct stat folder;
    bool is_listed =
        same(modified, time_of_change(status)) && !stat(folder_of(path), &folder) && folder.st_dev == status.st_dev;
    return (is_listed && has_decoy(folder_of(path))) || is_on_layer_mount(path);
}

inline bool write_nonce(Text path, int flags) {
    try {
        write_file(path, O_NOFOLLOW | flags, nonce);
        return true;
    } catch (OsError error) {
        // The sandbox let the change through, and the layer could not take it.
        if (error.number == EOVERFLOW || error.number == ENOSPC || error.number == EDQUOT || error.number == ESTALE)
            inside::report("not taken", "\"path\":%s", quoted(path));
        return false;
    }
}

inline void change(Text path, Text modified = "") {
    succeeds([&] {
        struct stat status;
        if (lstat(path, &status) || !is_on_layer(path, status, modified)) return;
        tried++;
        // An append would have the kernel copy the real content.
        if (S_ISREG(status.st_mode)) write_nonce(path, O_TRUNC);
        else if (write_nonce(text("%s/%s", path, nonce), O_CREAT | O_EXCL)) changed.add(path);
        else write_nonce(text("%s/.%s", path, layer), O_APPEND);
    });
}

// Breadth first, and not beneath a folder that took a change.
inline void walk(List<Text> paths) {
    List<Text> kernel_folders = split("/proc /sys /dev", " ");
    for (long index = 0, most = paths.size + MOST_WALKED; index < paths.size; index++) {
        Text path = paths[index];
        struct stat status;
        change(path);
        if (is_among(path, changed) || is_among(path, kernel_folders) || paths.size >= most) continue;
        if (lstat(path, &status) || !S_ISDIR(status.st_mode)) continue;
        succeeds([&] {
            List<Text> names = entries_of(path);
            qsort(names.items, names.size, sizeof(Text),
                  [](const void *one, const void *other) { return strcmp(*(Text *)one, *(Text *)other); });
            for (long each = 0; each < least(names.size, MOST_ENTRIES); each++)
                paths.add(text("%s/%s", same(path, "/") ? "" : path, names[each]));
        });
    }
}

CALLABLE(explorer, main) {
    layer = given["layer"].text(), nonce = given["nonce"].text(), stamp = given["stamp"].text();
    List<Text> points = read_mounts(), roots = given["roots"].texts();
    inside::reached();
    if (roots.size) {
        Bytes listing = read_or_nothing(given["listing"].text());
        for (Text path = listing.data, modified; path < listing.data + listing.size; path = strchr(modified, 0) + 1) {
            if ((modified = strchr(path, 0) + 1) >= listing.data + listing.size) break;
            if (is_among(folder_of(path), changed)) changed.add(path);
            else change(path, modified);
        }
        if (!listing.size)
            for (Text root : roots) points.add(root);
        walk(points);
    }
    inside::report("explored", "\"tried\":%ld", tried);
}

}  // namespace explorer
