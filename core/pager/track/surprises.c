#include "core/pager/track/surprises.h"

/* A use in place stops the GPU, whereas a move can be hidden. So a part of a page is enough. */
enum { EARLY_DIVISOR = 32, PRICE_DIVISOR = 4 };

void surprises_see_use(struct surprises *surprises, const struct policy_view *view,
                       struct next_use expected, uint64_t bytes) {
    uint64_t age = view->now - surprises->since;
    if (age > view->period) {
        surprises->bytes_before = age < 2 * (uint64_t)view->period ? surprises->bytes : 0;
        surprises->bytes = 0;
        surprises->since = view->now;
    }
    if (expected.time > view->now + view->period / EARLY_DIVISOR &&
        view->now != surprises->last_use) {
        surprises->bytes += (float)bytes;
    }
    surprises->last_use = view->now;
}

uint64_t surprises_patience(const struct surprises *surprises, const struct policy_view *view) {
    float bytes = MAX(surprises->bytes, surprises->bytes_before);
    float price_bytes = (float)view->page_bytes / PRICE_DIVISOR;
    return bytes > price_bytes ? (uint64_t)((float)view->period * price_bytes / bytes) + 1 : 0;
}
