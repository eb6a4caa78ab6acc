/* The entry points that set the pager up, add devices, adjust the limits and suspend moves. */
#include "core/pager/pager.h"
#include "core/pager/state/state.h"

struct pager *pager_start(struct pager_setup setup) {
    static struct pager pager;
    pager.setup = setup;
    return &pager;
}

void pager_connect(struct pager *pager, const struct gpu *gpu, struct listeners listeners) {
    ASSERT_LOCKED();
    pager->timeline.gpu = gpu;
    pager->listeners = listeners;
}

void pager_set_host_limit(struct pager *pager, uint64_t limit_bytes, uint64_t most_bytes) {
    ASSERT_LOCKED();
    ASSERT(pager->device_end == 0);
    pager->host_budget.limit_bytes = limit_bytes;
    pager->host_budget.most_bytes = most_bytes;
}

void pager_set_host_part(struct pager *pager, uint64_t size_bytes) {
    ASSERT_LOCKED();
    pager->host_part_bytes = size_bytes;
}

void pager_review_host_limit(struct pager *pager) {
    ASSERT_LOCKED();
    /* Another rank may have released the host memory that this rank was refused. */
    FOR_EACH_SPACE (space, pager) {
        if (pager->host_part_bytes != 0) {
            frames_forget_refusals(&space->pages.frames);
        }
    }
    struct budget *budget = &pager->host_budget;
    if (budget->limit_bytes < budget->most_bytes) {
        uint64_t bytes = pager->timeline.gpu->host_limit_bytes();
        budget->limit_bytes = MAX(budget->limit_bytes, MIN(bytes, budget->most_bytes));
    }
}

bool pager_add_device(struct pager *pager, int device, struct budget limits, uint64_t page_bytes,
                      const struct policy *policy, struct card_traits traits) {
    ASSERT_LOCKED();
    ASSERT(pager->spaces[device] == NULL);
    pager->device_budgets[device].limit_bytes = limits.limit_bytes;
    pager->device_budgets[device].most_bytes = limits.most_bytes;
    pager->spaces[device] = space_create(
        (struct space_setup){device, page_bytes, policy, &pager->device_budgets[device],
                             &pager->host_budget, &pager->timeline, pager->listeners});
    if (pager->spaces[device] != NULL) {
        struct migrator *migrator = &pager->spaces[device]->migrator;
        migrator->keeps_copies = traits.can_digest && pager->setup.keeps_copies;
        migrator->verifies = traits.can_digest && pager->setup.verifies;
        pager->spaces[device]->slowdown.ns_per_byte = traits.in_place_ns_per_byte;
        pager->device_end = MAX(pager->device_end, device + 1);
    }
    return pager->spaces[device] != NULL;
}

void pager_review_device_limit(struct pager *pager, int device, uint64_t wanted_bytes) {
    ASSERT_LOCKED();
    struct budget *budget = &pager->device_budgets[device];
    if (pager->spaces[device] != NULL && budget->most_bytes > 0) {
        uint64_t bytes = pager->timeline.gpu->device_limit_bytes(device, wanted_bytes);
        if (bytes > budget->limit_bytes) {
            pager->spaces[device]->pages.frames.tiers[TIER_DEVICE].ceiling = UINT32_MAX;
        }
        budget->limit_bytes = MIN(bytes, budget->most_bytes);
    }
}

void pager_suspend_moves(struct pager *pager, bool is_suspended) {
    ASSERT_LOCKED();
    state_suspend_moves(pager, is_suspended);
}

void pager_stop_moves(struct pager *pager) {
    ASSERT_LOCKED();
    state_stop_moves(pager);
}
