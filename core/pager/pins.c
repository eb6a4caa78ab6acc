/* The entry points that lock memory on the device, because the memory is shared with something
 * outside memshim (safety rule 5 in docs/architecture.md) or because the program asks.
 *
 * Each call takes a temporary lock on its pages while it fetches them, and adds the lasting lock
 * only once they have all arrived. So no other thread can see a lasting lock on a page that is
 * still on the host, and a call that fails cannot remove another thread's lock. */
#include "core/pager/pager.h"
#include "core/pager/placement/fetch.h"

static void count_locks(struct space *space, uint64_t start, uint64_t end, int sign) {
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        pages_lock_on_device(&space->pages, page, sign);
    }
}

/* Fetches and maps the range's pages. Returns their allocation, or NULL if a page could not be
 * fetched or mapped, or the allocation was freed during a wait. */
static struct allocation *bring_to_device_unlocking(struct pager *pager, struct space *space,
                                                    uint64_t start, uint64_t end) {
    uint64_t id = allocation_at(pager, start)->id;
    struct wait wait = {0};
    wait_poll(pager);
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        if (!fetch_unlocking(pager, space, page, &wait) || !pages_map(&space->pages, page)) {
            return NULL;
        }
    }
    struct allocation *allocation = allocation_at(pager, start);
    return allocation != NULL && allocation->id == id ? allocation : NULL;
}

enum status pager_keep_on_device_unlocking(struct pager *pager, uint64_t start, uint64_t end) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    if (space_is_locked_on_device(space, allocation_at(pager, start), start, end)) {
        return STATUS_OK;
    }
    count_locks(space, start, end, 1);
    struct allocation *allocation = bring_to_device_unlocking(pager, space, start, end);
    bool is_locked = allocation != NULL && space_lock_on_device(space, allocation, start, end);
    count_locks(space, start, end, -1);
    return is_locked ? STATUS_OK : STATUS_NO_MEMORY;
}

enum status pager_lend_unlocking(struct pager *pager, uint64_t start, bool awaits_borrower) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    uint64_t end = allocation_at(pager, start)->end;
    count_locks(space, start, end, 1);
    struct allocation *allocation = bring_to_device_unlocking(pager, space, start, end);
    if (allocation != NULL) {
        space_set_lent(space, allocation, true);
        allocation->awaits_borrower = awaits_borrower;
    }
    count_locks(space, start, end, -1);
    return allocation != NULL ? STATUS_OK : STATUS_NO_MEMORY;
}

/* The allocation's new tensors become live, because another process may have written a tensor that
 * no work of this process has named yet. */
void pager_end_loan(struct pager *pager, uint64_t start) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    struct allocation *allocation = allocation_at(pager, start);
    extents_make_live(&space->extents, allocation->start, allocation->end);
    space_set_lent(space, allocation, allocation->awaits_borrower);
}

enum status pager_pin_unlocking(struct pager *pager, uint64_t start, uint64_t end) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    count_locks(space, start, end, 1);
    bool is_locked = bring_to_device_unlocking(pager, space, start, end) != NULL &&
                     hints_add_pin(&space->hints, start, end);
    count_locks(space, start, end, -1);
    return is_locked                                 ? STATUS_OK
           : timeline_allows_remap(&pager->timeline) ? STATUS_NO_MEMORY
                                                     : STATUS_BLOCKED;
}

void pager_unpin(struct pager *pager, uint64_t start, uint64_t end) {
    ASSERT_LOCKED();
    hints_remove_pins(&space_at(pager, start)->hints, start, end);
}
