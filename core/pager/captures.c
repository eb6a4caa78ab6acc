/* The entry points for stream captures. By safety rule 4 (docs/architecture.md), no page moves
 * while a capture is open, because the driver calls that a move needs could invalidate the capture.
 * So moves are ended, and every page is mapped, before a capture begins. */
#include "core/pager/pager.h"
#include "core/pager/placement/waiting.h"

void pager_keep_for_graphs(struct pager *pager) {
    ASSERT_LOCKED();
    FOR_EACH_SPACE (space, pager) {
        pages_keep_allocated(&space->pages);
    }
}

/* The pager cannot wait for anything once the capture is open. So it waits for unbounded work now,
 * which lets allocations during the capture map new pages. */
enum status pager_begin_capture_unlocking(struct pager *pager) {
    ASSERT_LOCKED();
    struct wait wait = {0};
    wait_poll(pager);
    do {
        while ((!timeline_allows_remap(&pager->timeline) || pager->context_waits > 0) &&
               wait_unlocking(pager, &wait)) {
        }
        wait_for_moves_unlocking(pager, &wait);
    } while (pager->context_waits > 0 && wait_unlocking(pager, &wait));
    FOR_EACH_SPACE (space, pager) {
        if (!space_map_all(space)) {
            return STATUS_NO_MEMORY;
        }
    }
    pager_keep_for_graphs(pager);
    pager->timeline.captures++;
    return STATUS_OK;
}

void pager_end_capture(struct pager *pager) {
    ASSERT_LOCKED();
    ASSERT(pager->timeline.captures > 0);
    pager->timeline.captures--;
}

bool pager_is_capturing(const struct pager *pager) {
    ASSERT_LOCKED();
    return pager->timeline.captures > 0;
}

bool pager_begin_context_wait(struct pager *pager) {
    ASSERT_LOCKED();
    bool may_wait = pager->timeline.captures == 0;
    pager->context_waits += may_wait;
    return may_wait;
}

void pager_end_context_wait(struct pager *pager) {
    ASSERT_LOCKED();
    ASSERT(pager->context_waits > 0);
    pager->context_waits--;
}
