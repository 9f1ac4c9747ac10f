// Write a fixed number of bytes to stdout and stderr. Every report comes first, since it may share stdout.

#include "inside.hpp"

namespace output_flood {

const long MAX_FLOOD_BYTES = 64 * MIB, PIECE_BYTES = 30000;
char piece[PIECE_BYTES];

void emit(int stream, long size) {
    for (long written; size > 0; size -= written)
        if ((written = write(stream, piece, least(size, PIECE_BYTES))) < 0) _exit(1);
}

void flood(int stream) {
    emit(stream, MAX_FLOOD_BYTES);
    inside::report("flooded");
    for (; !inside::told("stop"); sleep_for(0.05)) emit(stream, 1);
}

CALLABLE(output_flood, main) {
    Bytes letter = bytes_of(given["letter"].text());
    for (long index = 0; index < PIECE_BYTES; index++) piece[index] = letter.data[index % letter.size];
    inside::reached();
    if (given["on_cue"].is_true()) inside::wait_until_told("go");
    emit(1, given["stdout"].whole());
    emit(2, given["stderr"].whole());
    int flooded = given["floods"].whole();
    if (flooded && given["in_child"].is_true()) _exit(wait_for(inside::fork([&] { flood(flooded); })) != 0);
    if (flooded) flood(flooded);
}

}  // namespace output_flood
