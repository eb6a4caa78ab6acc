/* The entry points that look up devices, allocations, tensors and the location of pages. They
 * change nothing and never release the lock. */
#include "core/pager/liveness/lifetimes.h"
#include "core/pager/pager.h"
#include "core/pager/state/state.h"

#include <utlist.h>

bool pager_manages(const struct pager *pager, int device) {
    ASSERT_LOCKED();
    return device != NO_DEVICE && pager->spaces[device] != NULL;
}

struct device_facts pager_device_facts(const struct pager *pager, int device) {
    ASSERT_LOCKED();
    const struct space *space = pager->spaces[device];
    if (space == NULL) {
        return (struct device_facts){.budget = pager->device_budgets[device]};
    }
    const struct pages *pages = &space->pages;
    uint64_t host_frames = frames_capacity(&pages->frames, TIER_HOST);
    uint64_t frames = frames_capacity(&pages->frames, TIER_DEVICE) + host_frames;
    return (struct device_facts){
        .budget = pager->device_budgets[device],
        .page_bytes = pages->view.page_bytes,
        .held_bytes = space_held_bytes(space),
        .allocated_bytes = space->allocated_bytes,
        .tensor_bytes = space->tensor_bytes,
        .host_capacity_bytes = host_frames * pages->view.page_bytes,
        .unused_bytes = saturating_sub(frames, pages->backed - pages->counts[PAGES_VACANT]) *
                        pages->view.page_bytes,
        .overflows = space_overflows(space) && !space_may_fit_after_drop(space),
        .host_was_refused = pages->frames.tiers[TIER_HOST].ceiling != UINT32_MAX,
    };
}

struct budget pager_host_budget(const struct pager *pager) {
    ASSERT_LOCKED();
    return pager->host_budget;
}

int pager_device_at(const struct pager *pager, uint64_t address) {
    ASSERT_LOCKED();
    const struct space *space = space_at(pager, address);
    return space != NULL && !pages_at(&space->pages, address)->is_ceded ? space->pages.frames.device
                                                                        : NO_DEVICE;
}

static bool describe(const struct pager *pager, const struct allocation *allocation,
                     uint64_t address, struct allocation_facts *facts) {
    *facts = (struct allocation_facts){0};
    if (allocation != NULL) {
        const struct space *space = space_at(pager, address);
        *facts = (struct allocation_facts){
            .id = allocation->id,
            .device = space->pages.frames.device,
            .start = allocation->start,
            .size_bytes = allocation->size_bytes,
            .end = allocation->end,
            .owner = allocation->owner,
            .is_sparse = allocation->is_sparse,
            .is_locked = allocation->is_lent ||
                         space_is_locked_on_device(space, allocation, address, address + 1),
        };
    }
    return allocation != NULL;
}

bool pager_find_allocation(const struct pager *pager, uint64_t address,
                           struct allocation_facts *facts) {
    ASSERT_LOCKED();
    return describe(pager, allocation_at(pager, address), address, facts);
}

bool pager_find_tensor(const struct pager *pager, uint64_t address, uint64_t *start,
                       uint64_t *end) {
    ASSERT_LOCKED();
    const struct space *space = space_at(pager, address);
    const struct extent *extent = space != NULL ? extents_find(&space->extents, address) : NULL;
    if (extent == NULL || extent->kind != EXTENT_TENSOR) {
        return false;
    }
    *start = extent->start;
    *end = extent->end;
    return true;
}

bool pager_is_in_grace(const struct pager *pager, uint64_t start, uint64_t end) {
    ASSERT_LOCKED();
    uint64_t first = start;
    uint64_t last = start;
    return lifetimes_find_deferred_frees(pager, start, &first, &last) && end <= last;
}

bool pager_find_sparse(const struct pager *pager, uint64_t address,
                       struct allocation_facts *facts) {
    ASSERT_LOCKED();
    const struct space *space = space_at(pager, address);
    return describe(pager, space != NULL ? space_sparse_at(space, address) : NULL, address, facts);
}

void pager_visit_allocations(const struct pager *pager, int device,
                             void (*visit)(const struct allocation_facts *facts,
                                           const void *argument),
                             const void *argument) {
    ASSERT_LOCKED();
    const struct space *space = pager->spaces[device];
    struct allocation *allocation = NULL;
    struct allocation *next = NULL;
    DL_FOREACH_SAFE (space != NULL ? space->allocations : NULL, allocation, next) {
        struct allocation_facts facts;
        describe(pager, allocation, allocation->start, &facts);
        visit(&facts, argument);
    }
}

bool pager_visit_mapped(const struct pager *pager, int device,
                        bool (*visit)(uint64_t address, uint64_t size_bytes, int argument),
                        int argument) {
    ASSERT_LOCKED();
    const struct space *space = pager->spaces[device];
    for (uint32_t i = 0; space != NULL && i < space->pages.high_water; i++) {
        const struct page *page = &space->pages.table[i];
        if (page->mapped &&
            !visit(pages_address(&space->pages, page), space->pages.view.page_bytes, argument)) {
            return false;
        }
    }
    return true;
}

static const struct page *page_at(const struct pager *pager, uint64_t address) {
    const struct space *space = space_at(pager, address);
    ASSERT(space != NULL);
    return pages_at(&space->pages, address);
}

bool pager_is_on_host(const struct pager *pager, uint64_t address) {
    ASSERT_LOCKED();
    return page_is_on(page_at(pager, address), TIER_HOST);
}

uint64_t pager_uniform_bytes(const struct pager *pager, uint64_t start, uint64_t end) {
    ASSERT_LOCKED();
    const struct pages *pages = &space_at(pager, start)->pages;
    if (pages->counts[PAGES_ON_HOST] > 0) {
        bool is_on_host = page_is_on(pages_at(pages, start), TIER_HOST);
        FOR_EACH_PAGE (page, pages, start, end) {
            if (page_is_on(page, TIER_HOST) != is_on_host) {
                return pages_address(pages, page) - start;
            }
        }
    }
    return UINT64_MAX;
}

bool pager_frame_at(const struct pager *pager, uint64_t address, struct frame_handle *handle) {
    ASSERT_LOCKED();
    const struct frame *frame = page_at(pager, address)->frame;
    if (frame != NULL) {
        *handle = frame->handle;
    }
    return frame != NULL;
}

uint64_t pager_bytes_on_host(const struct pager *pager, uint64_t start, uint64_t end) {
    ASSERT_LOCKED();
    const struct space *space = space_at(pager, start);
    if (space == NULL) {
        return 0;
    }
    const struct pages *pages = &space->pages;
    uint64_t bytes = 0;
    FOR_EACH_PAGE (page, pages, start, end) {
        bytes += page_is_on(page, TIER_HOST) ? pages_overlap(pages, page, start, end) : 0;
    }
    return bytes;
}
