/* Rule 9. PyTorch keeps the memory of freed tensors until an allocation fails, so a pager that
 * never failed one would fill the host with dead bytes. This decides when a failure is due. */
#include "core/pager/migrate/waiting.h"

#include <utlist.h>

/* A job that overflows anyway keeps a cache that costs this fraction of its overflow. Dropping it
 * changes the addresses of the next step, which has a cost too. */
enum { OVERFLOW_DIVISOR = 8, WORTHWHILE_DIVISOR = 64 };

/* It can give back a whole allocation with no tensor in it, or any free part of a reservation. */
static uint64_t cached_bytes_in(const struct space *space, const struct allocation *allocation) {
    uint64_t bytes = 0;
    FOR_EACH_EXTENT (extent, extents_from(&space->extents, allocation->start), allocation->end) {
        if (extent->kind == EXTENT_TENSOR && !allocation->is_sparse) {
            return 0;
        }
        bytes += extent->kind == EXTENT_FREED ? extent->end - extent->start : 0;
    }
    return bytes;
}

static uint64_t cached_bytes(const struct space *space) {
    uint64_t bytes = 0;
    const struct allocation *allocation = NULL;
    DL_FOREACH (space->allocations, allocation) {
        bytes += cached_bytes_in(space, allocation);
    }
    return bytes;
}

/* While the job fits, the failure is one that the card itself would have given. After that it is
 * memshim's own doing, so it must not end a freed tensor's grace, nor make the framework wait for
 * work that may never finish. */
bool pager_prefers_empty_cache_unlocking(struct pager *pager, int device, uint64_t size_bytes) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[device];
    const struct pages *pages = &space->pages;
    const struct frames *frames = &pages->frames;
    size_bytes = MIN(size_bytes, UINT64_MAX / 2);
    /* One more, since it may begin and end inside pages. */
    uint64_t wanted = pages->backed - pages->counts[PAGES_VACANT] + 1 +
                      (ROUND_UP(size_bytes, pages->view.page_bytes) >> pages->shift);
    if (wanted <= frames->tiers[TIER_DEVICE].count || pager->timeline.captures > 0) {
        return false;
    }
    pager_review_device_limit(pager, device,
                              pager->charged_bytes[device] + (wanted << pages->shift));
    uint64_t capacity = frames_capacity(frames, TIER_DEVICE);
    space->keeps_grace =
        space_overflows(space) && wanted <= capacity + frames_capacity(frames, TIER_HOST);
    if (!space->keeps_grace) {
        return wanted > capacity && cached_bytes(space) > 0;
    }
    uint64_t needed =
        MAX(space->most_tensor_bytes, space->tensor_bytes + size_bytes) >> pages->shift;
    if (wanted <= capacity + frames->tiers[TIER_HOST].count ||
        wanted <= needed + saturating_sub(needed, capacity) / OVERFLOW_DIVISOR) {
        return false;
    }
    return cached_bytes(space) >> pages->shift > capacity / WORTHWHILE_DIVISOR &&
           wait_until_mappable_unlocking(pager, &(struct wait){0});
}
