/* Rule 9. PyTorch keeps the memory of freed tensors until an allocation fails, so a pager that
 * never failed one would fill the host with dead bytes. This decides when a failure is due. */
#include "core/pager/migrate/waiting.h"

#include <utlist.h>

/* A job that overflows anyway keeps a cache that costs this fraction of its overflow. Dropping it
 * changes the addresses of the next step, which has a cost too. */
enum { OVERFLOW_DIVISOR = 8, WORTHWHILE_DIVISOR = 64 };

struct cache {
    uint64_t bytes; /* that the framework could give back */
    bool is_in_grace;
};

static bool has_deferred_free(const struct pages *pages, const struct extent *extent) {
    return pages_at(pages, extent->start)->deferred_frees > 0 &&
           pages_at(pages, extent->end - 1)->deferred_frees > 0;
}

/* It can give back a whole allocation with no tensor in it, or any free part of a reservation. */
static struct cache cache_in(const struct space *space, const struct allocation *allocation) {
    struct cache cache = {0};
    FOR_EACH_EXTENT (extent, extents_from(&space->extents, allocation->start), allocation->end) {
        if (extent->kind == EXTENT_TENSOR && !allocation->is_sparse) {
            return (struct cache){0};
        }
        if (extent->kind == EXTENT_FREED) {
            cache.bytes += extent->end - extent->start;
            cache.is_in_grace |= has_deferred_free(&space->pages, extent);
        }
    }
    return cache;
}

static struct cache cache_of(const struct space *space) {
    struct cache cache = {0};
    const struct allocation *allocation = NULL;
    DL_FOREACH (space->allocations, allocation) {
        struct cache part = cache_in(space, allocation);
        cache.bytes += part.bytes;
        cache.is_in_grace |= part.is_in_grace;
    }
    return cache;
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
    if (!space_overflows(space) || wanted > capacity + frames_capacity(frames, TIER_HOST)) {
        return wanted > capacity && cache_of(space).bytes > 0;
    }
    uint64_t needed =
        MAX(space->most_tensor_bytes, space->tensor_bytes + size_bytes) >> pages->shift;
    if (wanted <= capacity + frames->tiers[TIER_HOST].count ||
        wanted <= needed + saturating_sub(needed, capacity) / OVERFLOW_DIVISOR) {
        return false;
    }
    struct cache cache = cache_of(space);
    return cache.bytes >> pages->shift > capacity / WORTHWHILE_DIVISOR && !cache.is_in_grace &&
           wait_until_mappable_unlocking(pager, &(struct wait){0});
}
