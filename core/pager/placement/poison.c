#include "core/pager/placement/poison.h"

/* A page that cannot be poisoned now is left as it is. */
static void start_unlocking(struct pager *pager, struct space *space, const struct page *page,
                            struct wait *wait) {
    struct migrator *migrator = &space->migrator;
    while (migrator_wants_poison(migrator, page) && pages_may_move(&space->pages, page)) {
        if (migrator_has_room(migrator, TIER_DEVICE)) {
            if (!migrator_poison(migrator, page, TIER_DEVICE)) {
                migrator_poison(migrator, page, TIER_HOST);
            }
            return;
        }
        if (!wait_unlocking(pager, wait)) {
            return;
        }
    }
}

void poison_start_unlocking(struct pager *pager, const struct claims *claims, struct wait *wait) {
    if (claims != NULL) {
        FOR_EACH_CLAIM (claim, claims) {
            FOR_EACH_PAGE (page, &claim->space->pages, claim->start, claim->end) {
                start_unlocking(pager, claim->space, page, wait);
            }
        }
        return;
    }
    FOR_EACH_SPACE (space, pager) {
        const struct pages *pages = &space->pages;
        for (uint32_t i = 0; pages->frames.reservations > 0 && i < pages->high_water; i++) {
            start_unlocking(pager, space, &pages->table[i], wait);
        }
    }
}
