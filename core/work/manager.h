/* The state that all devices share, and the only waiting that the core does.
 *
 * Callers hold one lock around every call into the core. A call that waits gives it up
 * between polls, through the GPU table's `pause`. */
#ifndef MEMSHIM_CORE_WORK_MANAGER_H
#define MEMSHIM_CORE_WORK_MANAGER_H

#include "core/cache/supply.h"

struct actor;

struct manager {
    struct timeline timeline;
    struct cache *caches[MAX_DEVICES]; /* by device */
    int device_end;                    /* past the last device with a cache */
    struct budget device_budgets[MAX_DEVICES];
    struct budget host_budget;
    struct actor *actors;
    struct listeners listeners;
    uint64_t deadline_ns;
    bool overlaps;
    bool serves_reservations; /* each is larger than both limits together */
    unsigned context_waits;   /* under way for the shim; one would ruin a capture that began now */
    uint64_t scan_id;
    uint64_t stuck_seq; /* work that already outlasted a deadline */
    uint64_t deadlines_passed;
    uint64_t pressured_launches, unbounded_launches;
};

#define FOR_EACH_CACHE(item, manager)                                            \
    for (struct cache *const *item##_slot = (manager)->caches, *item = NULL;     \
         item##_slot < (manager)->caches + (manager)->device_end; item##_slot++) \
        if (((item) = *item##_slot) != NULL)

struct cache *manager_add_cache(struct manager *manager, int device, uint64_t page_bytes,
                                const struct policy *policy);
struct cache *manager_cache_at(const struct manager *manager, uint64_t address);
struct allocation *manager_allocation_at(const struct manager *manager, uint64_t address);
bool manager_under_pressure(struct manager *manager);
/* For when the host's budget is spent. */
void manager_review_host_limit(struct manager *manager);

/* Learns what has finished, and ends the moves that have. */
void manager_poll(struct manager *manager);
/* Polls and starts moves ahead. True while there may be more to do soon. */
bool manager_drive(struct manager *manager);

/* Rule 3: one wait of the shim's own. Start with {0}. */
struct wait {
    uint64_t patience_ns; /* 0 for the usual deadline */
    uint64_t since_ns;
    uint64_t horizon_seq;
    uint64_t progress;
    unsigned errors, idle_polls;
    bool changed; /* whether the last round saw anything finish */
};

/* Pauses and polls. False once the deadline has passed without progress. */
bool manager_wait(struct manager *manager, struct wait *wait);
/* Mapping a page is a remap call too, so it must not meet unbounded work. */
bool manager_wait_until_mappable(struct manager *manager, struct wait *wait);
/* Waits for the moves in flight, or gives them up. */
void manager_finish_moves(struct manager *manager, struct wait *wait);

/* Rule 4. On failure no capture is counted. */
enum status manager_begin_capture(struct manager *manager);
void manager_end_capture(struct manager *manager);
void manager_keep_for_graphs(struct manager *manager);
/* From now on pages stay where they are, and mapped. */
void manager_go_blind(struct manager *manager);

#endif
