/* The state that all devices share, and the only waiting that the core does.
 *
 * Callers hold one lock around every call into the core. A call that waits gives it up
 * between polls, through the GPU table's `pause`. */
#ifndef MEMSHIM_CORE_PAGER_PAGER_H
#define MEMSHIM_CORE_PAGER_PAGER_H

#include "core/pager/migrate/reclaim.h"

struct thread_state;

struct pager {
    struct timeline timeline;
    struct space *spaces[MAX_DEVICES]; /* by device */
    int device_end;                    /* past the last device with a space */
    struct budget device_budgets[MAX_DEVICES];
    struct budget host_budget;
    struct thread_state *threads;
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

#define FOR_EACH_SPACE(item, pager)                                          \
    for (struct space *const *item##_slot = (pager)->spaces, *item = NULL;   \
         item##_slot < (pager)->spaces + (pager)->device_end; item##_slot++) \
        if (((item) = *item##_slot) != NULL)

struct space *pager_add_space(struct pager *pager, int device, uint64_t page_bytes,
                              const struct policy *policy);
struct space *pager_space_at(const struct pager *pager, uint64_t address);
struct allocation *pager_allocation_at(const struct pager *pager, uint64_t address);
bool pager_under_pressure(struct pager *pager);
/* For when the host's budget is spent. */
void pager_review_host_limit(struct pager *pager);

/* Learns what has finished, and ends the moves that have. */
void pager_poll(struct pager *pager);
/* Polls and starts moves ahead. True while there may be more to do soon. */
bool pager_drive(struct pager *pager);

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
bool pager_wait(struct pager *pager, struct wait *wait);
/* Mapping a page is a remap call too, so it must not meet unbounded work. */
bool pager_wait_until_mappable(struct pager *pager, struct wait *wait);
/* Waits for the moves in flight, or gives them up. */
void pager_finish_moves(struct pager *pager, struct wait *wait);

/* Rule 4. On failure no capture is counted. */
enum status pager_begin_capture(struct pager *pager);
void pager_end_capture(struct pager *pager);
void pager_keep_for_graphs(struct pager *pager);
/* From now on pages stay where they are, and mapped. */
void pager_go_blind(struct pager *pager);

#endif
