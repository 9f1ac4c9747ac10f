// Fill the output streams, without being held up if nobody reads them.

#include "inside.hpp"

namespace stream_filler {

const long PIECE = 512;
const double FULL_AFTER_SECONDS = 0.1;

void fill(Json fills) {
    for (Json stream : fills["streams"].items())
        succeeds([&] {
            for (long left = fills["size"].whole(); left >= PIECE; left -= PIECE) {
                if (!becomes_ready(stream.whole(), POLLOUT, FULL_AFTER_SECONDS)) return;
                write_repeated(stream.whole(), '#', PIECE);
            }
        });
    if (fills.is_true()) inside::report("filled");
}

}  // namespace stream_filler
