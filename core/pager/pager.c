#include "core/pager/pager.h"

/* Addresses cost nothing, so there are enough that fragmentation never runs out of them. */
enum { ADDRESS_FACTOR = 4, RESERVING_ADDRESS_FACTOR = 32, POLL_ERRORS_BORNE = 3 };

/* A thread that was only stopped or descheduled has not seen the GPU stand still. */
enum { FEWEST_IDLE_POLLS = 64 };

struct space *pager_add_space(struct pager *pager, int device, uint64_t page_bytes,
                              const struct policy *policy) {
    pager->spaces[device] = space_create((struct space_setup){
        device, page_bytes, pager->serves_reservations ? RESERVING_ADDRESS_FACTOR : ADDRESS_FACTOR,
        policy, &pager->device_budgets[device], &pager->host_budget, &pager->timeline,
        pager->listeners});
    pager->device_end = MAX(pager->device_end, device + 1);
    return pager->spaces[device];
}

struct space *pager_space_at(const struct pager *pager, uint64_t address) {
    FOR_EACH_SPACE(space, pager) {
        if (pages_contain(&space->pages, address)) {
            return space;
        }
    }
    return NULL;
}

struct allocation *pager_allocation_at(const struct pager *pager, uint64_t address) {
    const struct space *space = pager_space_at(pager, address);
    const struct extent *extent = space != NULL ? extents_find(&space->extents, address) : NULL;
    return extent != NULL ? extent->allocation : NULL;
}

bool pager_under_pressure(struct pager *pager) {
    bool pressure = false;
    FOR_EACH_SPACE(space, pager) {
        pressure |= space_under_pressure(space);
    }
    return pressure;
}

void pager_review_host_limit(struct pager *pager) {
    struct budget *budget = &pager->host_budget;
    if (budget->limit_bytes < budget->most_bytes) {
        uint64_t bytes = pager->timeline.gpu->host_limit_bytes();
        budget->limit_bytes = MAX(budget->limit_bytes, MIN(bytes, budget->most_bytes));
    }
}

void pager_poll(struct pager *pager) {
    timeline_poll(&pager->timeline);
    FOR_EACH_SPACE(space, pager) {
        migrator_poll(&space->migrator);
    }
}

bool pager_drive(struct pager *pager) {
    if (pager->timeline.captures > 0 || !pager->overlaps || !pager_under_pressure(pager)) {
        return false;
    }
    pager_poll(pager);
    bool moving = false;
    FOR_EACH_SPACE(space, pager) {
        reclaim_shed(space);
        reclaim_move_ahead(space);
        moving |=
            !migrator_is_idle(&space->migrator) ||
            (space->pages.policy->evict_ahead != NULL && timeline_allows_remap(&pager->timeline) &&
             pager->timeline.done_seq < pager->timeline.seq);
    }
    return moving;
}

/* Work that others submit during the wait does not count, or it could go on for ever. */
static uint64_t progress_of(const struct pager *pager, const struct wait *wait, bool *broken) {
    uint64_t progress = MIN(pager->timeline.done_seq, wait->horizon_seq);
    *broken = pager->timeline.broken;
    FOR_EACH_SPACE(space, pager) {
        progress +=
            space->migrator.toward[TIER_DEVICE].ended + space->migrator.toward[TIER_HOST].ended;
        *broken |= space->migrator.broken;
    }
    return progress;
}

bool pager_wait(struct pager *pager, struct wait *wait) {
    struct timeline *timeline = &pager->timeline;
    uint64_t now_ns = timeline->gpu->now_ns();
    bool broken = false;
    if (wait->since_ns == 0) {
        wait->since_ns = now_ns;
        wait->horizon_seq = timeline->seq;
        wait->progress = progress_of(pager, wait, &broken);
    }
    if (timeline->captures > 0 || (timeline->blind && timeline->done_seq == timeline->seq) ||
        wait->errors > POLL_ERRORS_BORNE ||
        (wait->patience_ns == 0 && pager->stuck_seq > timeline->done_seq)) {
        return false;
    }
    if (now_ns - wait->since_ns > MAX(wait->patience_ns, pager->deadline_ns) &&
        wait->idle_polls >= FEWEST_IDLE_POLLS) {
        pager->stuck_seq = timeline->done_seq + (timeline->done_seq < timeline->seq);
        pager->deadlines_passed++;
        return false;
    }
    uint64_t done_seq = timeline->done_seq;
    uint64_t seq = timeline->seq;
    timeline->gpu->pause(now_ns - wait->since_ns);
    pager_poll(pager);
    uint64_t progress = progress_of(pager, wait, &broken);
    wait->errors += broken;
    wait->changed =
        progress != wait->progress || done_seq != timeline->done_seq || seq != timeline->seq;
    wait->idle_polls++;
    if (progress != wait->progress) {
        wait->idle_polls = 0;
        wait->progress = progress;
        wait->since_ns = now_ns;
    }
    return true;
}

bool pager_wait_until_mappable(struct pager *pager, struct wait *wait) {
    if (pager->timeline.unbounded_seq > pager->timeline.done_seq) {
        pager_poll(pager);
    }
    while (pager->timeline.unbounded_seq > pager->timeline.done_seq) {
        if (!pager_wait(pager, wait)) {
            return false;
        }
    }
    return true;
}

static bool any_move_is_active(const struct pager *pager) {
    FOR_EACH_SPACE(space, pager) {
        if (space->migrator.toward[TIER_DEVICE].active + space->migrator.toward[TIER_HOST].active >
            0) {
            return true;
        }
    }
    return false;
}

void pager_finish_moves(struct pager *pager, struct wait *wait) {
    while (any_move_is_active(pager)) {
        if (!pager_wait(pager, wait)) {
            FOR_EACH_SPACE(space, pager) {
                migrator_give_up_all(&space->migrator);
            }
        }
    }
}

void pager_keep_for_graphs(struct pager *pager) {
    FOR_EACH_SPACE(space, pager) {
        space_keep_for_graphs(space);
    }
}

/* Nothing can be waited for once it is open, so unbounded work is waited for now, in
 * order that the capture may map new pages. */
enum status pager_begin_capture(struct pager *pager) {
    struct wait wait = {0};
    pager_poll(pager);
    do {
        while ((!timeline_allows_remap(&pager->timeline) || pager->context_waits > 0) &&
               pager_wait(pager, &wait)) {
        }
        pager_finish_moves(pager, &wait);
    } while (pager->context_waits > 0 && pager_wait(pager, &wait));
    FOR_EACH_SPACE(space, pager) {
        if (!space_map_all(space)) {
            return STATUS_NO_MEMORY;
        }
    }
    pager_keep_for_graphs(pager);
    pager->timeline.captures++;
    return STATUS_OK;
}

void pager_go_blind(struct pager *pager) {
    pager->timeline.blind = true;
    FOR_EACH_SPACE(space, pager) {
        migrator_give_up_all(&space->migrator);
        space_map_all(space);
    }
}

void pager_end_capture(struct pager *pager) {
    pager->timeline.captures -= pager->timeline.captures > 0;
}
