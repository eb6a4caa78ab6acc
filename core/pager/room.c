/* The entry points that share the card with memory that the pager does not manage. They count such
 * memory against the device's limit, and release device frames to make room for it. */
#include "core/pager/pager.h"
#include "core/pager/placement/reclaim.h"
#include "core/pager/placement/waiting.h"

/* Releases frames and evicts pages until the space is within its device budget, which the caller
 * has lowered, or until no more progress is possible. */
static void shed_unlocking(struct pager *pager, struct space *space) {
    struct wait wait = {0};
    wait_poll(pager);
    space_reclaim_vacant(space, ALL_PAGES, NO_RANGE);
    while (reclaim_shed(space) == PROGRESS_LATER && wait_unlocking(pager, &wait)) {
    }
}

static void count_charge(struct pager *pager, int device, uint64_t size_bytes) {
    pager->charged_bytes[device] += size_bytes;
    pager->device_budgets[device].used_bytes += size_bytes;
}

void pager_charge(struct pager *pager, int device, int64_t size_bytes) {
    ASSERT_LOCKED();
    count_charge(pager, device, (uint64_t)size_bytes);
    budget_charge(&pager->device_budgets[device], 0);
}

void pager_make_room_unlocking(struct pager *pager, int device, uint64_t size_bytes) {
    ASSERT_LOCKED();
    const struct budget *budget = &pager->device_budgets[device];
    if (pager->spaces[device] != NULL && size_bytes <= budget_most_bytes(budget)) {
        pager_review_device_limit(pager, device, budget->used_bytes + size_bytes);
    }
    if (pager->spaces[device] != NULL && size_bytes <= budget->limit_bytes &&
        budget->used_bytes + size_bytes > budget->limit_bytes) {
        count_charge(pager, device, size_bytes);
        shed_unlocking(pager, pager->spaces[device]);
        count_charge(pager, device, -size_bytes);
    }
}

uint32_t pager_give_back_unlocking(struct pager *pager, int device, uint32_t frames) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[device];
    if (space == NULL) {
        return 0;
    }
    __typeof__(&space->pages.frames.tiers[0]) pool = &space->pages.frames.tiers[TIER_DEVICE];
    uint32_t held = pool->count;
    pool->ceiling = (uint32_t)saturating_sub(held, frames);
    shed_unlocking(pager, space);
    return (uint32_t)saturating_sub(held, pool->count);
}
