#include "core/pager/placement/prefetch.h"
#include "core/pager/placement/reclaim.h"

static bool has_room_ahead(const struct space *space, enum tier toward) {
    const struct pages *pages = &space->pages;
    return migrator_has_room(&space->migrator, toward) &&
           pages->moving[toward] <
               pages->view.queue_pages + migrator_not_copying(&space->migrator, toward);
}

void prefetch_move_ahead(struct space *space, uint32_t spared_frames) {
    struct pages *pages = &space->pages;
    const struct policy *policy = pages->policy;
    if (policy->evict_ahead == NULL || !timeline_allows_remap(pages->timeline)) {
        return;
    }
    while (has_room_ahead(space, TIER_HOST)) {
        uint32_t number = policy->evict_ahead(pages->policy_state);
        if (number == NO_PAGE || !migrator_start(&space->migrator, &pages->table[number])) {
            break;
        }
    }
    while (has_room_ahead(space, TIER_DEVICE) && reclaim_frames_in_sight(space) > spared_frames) {
        uint32_t number = policy->fetch_ahead(pages->policy_state);
        if (number == NO_PAGE || !reclaim_one_frame(space) ||
            !migrator_start(&space->migrator, &pages->table[number])) {
            break;
        }
    }
}
