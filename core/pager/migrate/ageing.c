#include "core/pager/migrate/ageing.h"

#include "core/pager/migrate/fetch.h"

#include <utlist.h>

#define SHORTEST_LINGER_NS (5000 * MILLISECOND_NS)
#define LONGEST_LINGER_NS (128 * SHORTEST_LINGER_NS)

/* A page that has stayed on the device for this long is not among those that come and go. */
enum { STALE_COPY_STEPS = 4, SHORTEST_STEP_LAUNCHES = 1024 };

bool ageing_lingers(struct pager *pager) {
    bool regrets = false;
    FOR_EACH_SPACE (space, pager) {
        struct frames *frames = &space->pages.frames;
        if (frames->pinned_again > 0) {
            regrets = true;
            frames->pinned_again = frames->unpinned = 0;
        }
    }
    if (regrets) {
        pager->linger_ns = MIN(MAX(2 * pager->linger_ns, SHORTEST_LINGER_NS), LONGEST_LINGER_NS);
    }
    return pager->linger_ns > 0;
}

/* Dead pages that no work could have touched since the last look. Returns how many. */
static uint32_t discard_stale(struct pager *pager, struct space *space) {
    struct pages *pages = &space->pages;
    const struct timeline *timeline = &pager->timeline;
    const struct page *page = NULL;
    const struct page *next = NULL;
    uint32_t count = 0;
    DL_FOREACH_SAFE2 (pages->lists[PAGES_LENDING], page, next, links[PAGES_LENDING].next) {
        uint64_t last_seq = MAX(page->busy_seq, page->free_seq);
        if (page->allocations > 0) {
            last_seq = MAX(last_seq, MAX(timeline->unbounded_seq, timeline->unscanned_seq));
        }
        count += last_seq <= pager->aged_seq && pages_may_move(pages, page) &&
                 migrator_discard(&space->migrator, page);
    }
    return count;
}

static void age_unlocking(struct pager *pager, struct space *space) {
    struct frames *frames = &space->pages.frames;
    __typeof__(&frames->tiers[0]) pool = &frames->tiers[TIER_HOST];
    uint32_t unneeded = (uint32_t)saturating_sub(pool->count, pool->most_in_use);
    unneeded += discard_stale(pager, space);
    uint64_t stay =
        (uint64_t)STALE_COPY_STEPS * MAX(space->pages.view.period, SHORTEST_STEP_LAUNCHES);
    unneeded += pages_drop_copies(&space->pages, saturating_sub(pager->aged_seq, stay));
    frames_trim(frames, TIER_HOST,
                (uint32_t)saturating_sub(pool->idle_count + space_spare_frames(space), unneeded));
    pool->most_in_use = pool->count - pool->idle_count;
    space->most_tensor_bytes = space->tensor_bytes;
    if (fetch_has_room_for(space, space->most_backed)) {
        fetch_all_unlocking(pager, space);
    }
    space->most_backed = space->pages.backed;
}

void pager_age_unlocking(struct pager *pager) {
    ASSERT_LOCKED();
    uint64_t now_ns = pager->timeline.gpu->now_ns();
    pager->aged_at_ns = pager->aged_at_ns ?: now_ns;
    ageing_lingers(pager);
    if (now_ns - pager->aged_at_ns < MAX(pager->linger_ns, SHORTEST_LINGER_NS) ||
        pager->timeline.captures > 0 || pager->host_budget.used_bytes == 0) {
        return;
    }
    pager_poll(pager);
    uint64_t seq = pager->timeline.seq;
    FOR_EACH_SPACE (space, pager) {
        if (!timeline_allows_remap(&pager->timeline)) {
            return;
        }
        age_unlocking(pager, space);
    }
    pager->aged_at_ns = now_ns;
    pager->aged_seq = seq;
}
