// Use a share of each resource, keep it, and end as asked. A refusal is exit 1.

#include "last_acts.hpp"

namespace consumer {

CALLABLE(consumer, main) {
    // Processes first, so that they share none of the memory.
    for (Text resource : split("processes cpu memory disk output", " ")) {
        Json share = given["shares"][resource];
        if (share.is_true() && !succeeds([&] { last_acts::use(resource, share.number()); })) _exit(1);
    }
    inside::reached();
    last_acts::perform(given["ending"].text());
}

}  // namespace consumer
