#include "core/pager/migrate/prefetch.h"
#include "core/pager/migrate/reclaim.h"

void prefetch_move_ahead(struct space *space) {
    struct pages *pages = &space->pages;
    const struct policy *policy = pages->policy;
    if (policy->evict_ahead == NULL || !timeline_allows_remap(pages->timeline)) {
        return;
    }
    while (migrator_has_room(&space->migrator, TIER_HOST)) {
        uint32_t number = policy->evict_ahead(pages->policy_state);
        if (number == NO_PAGE || !migrator_start(&space->migrator, &pages->table[number])) {
            break;
        }
    }
    while (migrator_has_room(&space->migrator, TIER_DEVICE)) {
        uint32_t number = policy->fetch_ahead(pages->policy_state);
        if (number == NO_PAGE || !reclaim_one_frame(space) ||
            !migrator_start(&space->migrator, &pages->table[number])) {
            break;
        }
    }
}
