#include "core/work/manager.h"

/* Addresses cost nothing, so there are enough that fragmentation never runs out of them. */
enum { ADDRESS_FACTOR = 4, RESERVING_ADDRESS_FACTOR = 32, POLL_ERRORS_BORNE = 3 };

/* A thread that was only stopped or descheduled has not seen the GPU stand still. */
enum { FEWEST_IDLE_POLLS = 64 };

struct cache *manager_add_cache(struct manager *manager, int device, uint64_t page_bytes,
                                const struct policy *policy) {
    manager->caches[device] = cache_create((struct cache_setup){
        device, page_bytes,
        manager->serves_reservations ? RESERVING_ADDRESS_FACTOR : ADDRESS_FACTOR, policy,
        &manager->device_budgets[device], &manager->host_budget, &manager->timeline,
        manager->listeners});
    manager->device_end = MAX(manager->device_end, device + 1);
    return manager->caches[device];
}

struct cache *manager_cache_at(const struct manager *manager, uint64_t address) {
    FOR_EACH_CACHE (cache, manager) {
        if (pages_contain(&cache->pages, address)) {
            return cache;
        }
    }
    return NULL;
}

struct allocation *manager_allocation_at(const struct manager *manager, uint64_t address) {
    const struct cache *cache = manager_cache_at(manager, address);
    const struct piece *piece = cache != NULL ? pieces_find(&cache->pieces, address) : NULL;
    return piece != NULL ? piece->allocation : NULL;
}

bool manager_under_pressure(struct manager *manager) {
    bool pressure = false;
    FOR_EACH_CACHE (cache, manager) {
        pressure |= cache_under_pressure(cache);
    }
    return pressure;
}

void manager_review_host_limit(struct manager *manager) {
    struct budget *budget = &manager->host_budget;
    if (budget->limit_bytes < budget->most_bytes) {
        uint64_t bytes = manager->timeline.gpu->host_limit_bytes();
        budget->limit_bytes = MAX(budget->limit_bytes, MIN(bytes, budget->most_bytes));
    }
}

void manager_poll(struct manager *manager) {
    timeline_poll(&manager->timeline);
    FOR_EACH_CACHE (cache, manager) {
        mover_poll(&cache->mover);
    }
}

bool manager_drive(struct manager *manager) {
    if (manager->timeline.captures > 0 || !manager->overlaps || !manager_under_pressure(manager)) {
        return false;
    }
    manager_poll(manager);
    bool moving = false;
    FOR_EACH_CACHE (cache, manager) {
        supply_shed(cache);
        supply_move_ahead(cache);
        moving |=
            !mover_is_idle(&cache->mover) || (cache->pages.policy->evict_ahead != NULL &&
                                              timeline_allows_remap(&manager->timeline) &&
                                              manager->timeline.done_seq < manager->timeline.seq);
    }
    return moving;
}

/* Work that others submit during the wait does not count, or it could go on for ever. */
static uint64_t progress_of(const struct manager *manager, const struct wait *wait, bool *broken) {
    uint64_t progress = MIN(manager->timeline.done_seq, wait->horizon_seq);
    *broken = manager->timeline.broken;
    FOR_EACH_CACHE (cache, manager) {
        progress += cache->mover.toward[TIER_DEVICE].ended + cache->mover.toward[TIER_HOST].ended;
        *broken |= cache->mover.broken;
    }
    return progress;
}

bool manager_wait(struct manager *manager, struct wait *wait) {
    struct timeline *timeline = &manager->timeline;
    uint64_t now_ns = timeline->gpu->now_ns();
    bool broken = false;
    if (wait->since_ns == 0) {
        wait->since_ns = now_ns;
        wait->horizon_seq = timeline->seq;
        wait->progress = progress_of(manager, wait, &broken);
    }
    if (timeline->captures > 0 || (timeline->blind && timeline->done_seq == timeline->seq) ||
        wait->errors > POLL_ERRORS_BORNE ||
        (wait->patience_ns == 0 && manager->stuck_seq > timeline->done_seq)) {
        return false;
    }
    if (now_ns - wait->since_ns > MAX(wait->patience_ns, manager->deadline_ns) &&
        wait->idle_polls >= FEWEST_IDLE_POLLS) {
        manager->stuck_seq = timeline->done_seq + (timeline->done_seq < timeline->seq);
        manager->deadlines_passed++;
        return false;
    }
    uint64_t done_seq = timeline->done_seq;
    uint64_t seq = timeline->seq;
    timeline->gpu->pause(now_ns - wait->since_ns);
    manager_poll(manager);
    uint64_t progress = progress_of(manager, wait, &broken);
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

bool manager_wait_until_mappable(struct manager *manager, struct wait *wait) {
    if (manager->timeline.unbounded_seq > manager->timeline.done_seq) {
        manager_poll(manager);
    }
    while (manager->timeline.unbounded_seq > manager->timeline.done_seq) {
        if (!manager_wait(manager, wait)) {
            return false;
        }
    }
    return true;
}

static bool any_move_is_active(const struct manager *manager) {
    FOR_EACH_CACHE (cache, manager) {
        if (cache->mover.toward[TIER_DEVICE].active + cache->mover.toward[TIER_HOST].active > 0) {
            return true;
        }
    }
    return false;
}

void manager_finish_moves(struct manager *manager, struct wait *wait) {
    while (any_move_is_active(manager)) {
        if (!manager_wait(manager, wait)) {
            FOR_EACH_CACHE (cache, manager) {
                mover_give_up_all(&cache->mover);
            }
        }
    }
}

void manager_keep_for_graphs(struct manager *manager) {
    FOR_EACH_CACHE (cache, manager) {
        cache_keep_for_graphs(cache);
    }
}

/* Nothing can be waited for once it is open, so unbounded work is waited for now, in
 * order that the capture may map new pages. */
enum status manager_begin_capture(struct manager *manager) {
    struct wait wait = {0};
    manager_poll(manager);
    do {
        while ((!timeline_allows_remap(&manager->timeline) || manager->context_waits > 0) &&
               manager_wait(manager, &wait)) {
        }
        manager_finish_moves(manager, &wait);
    } while (manager->context_waits > 0 && manager_wait(manager, &wait));
    FOR_EACH_CACHE (cache, manager) {
        if (!cache_map_all(cache)) {
            return STATUS_NO_MEMORY;
        }
    }
    manager_keep_for_graphs(manager);
    manager->timeline.captures++;
    return STATUS_OK;
}

void manager_go_blind(struct manager *manager) {
    manager->timeline.blind = true;
    FOR_EACH_CACHE (cache, manager) {
        mover_give_up_all(&cache->mover);
        cache_map_all(cache);
    }
}

void manager_end_capture(struct manager *manager) {
    manager->timeline.captures -= manager->timeline.captures > 0;
}
