// Use a share of each resource, keep it, and end as asked. A refusal is exit 1.

#include "exit_modes.hpp"

namespace quota_user {

CALLABLE(quota_user, main) {
    // Processes first, so that they share none of the memory.
    for (Text resource : split("processes cpu memory disk output", " ")) {
        Json share = given["shares"][resource];
        if (share.is_true() && !succeeds([&] { exit_modes::use(resource, share.number()); })) _exit(1);
    }
    inside::reached();
    exit_modes::perform(given["ending"].text());
}

}  // namespace quota_user
