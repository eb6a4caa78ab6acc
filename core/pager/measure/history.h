/* What followed each use of a tensor, so that the same can be expected a step later.
 *
 * A use is known by its launch and by the slot of its pointer in that launch, never by
 * address, since addresses change from step to step. When the tensor is used again or
 * freed, its previous use learns how many launches later that was. */
#ifndef MEMSHIM_CORE_PAGER_MEASURE_HISTORY_H
#define MEMSHIM_CORE_PAGER_MEASURE_HISTORY_H

#include "core/pager/tunables.h"
#include "core/steps.h"
#include "policies/policy.h"

/* The history keeps HISTORY_USES uses at first, and more if a step has more. */
enum { HISTORY_USES = 1 << 19, HISTORY_MOST_USES = 1 << 23 };

/* Kept with each tensor. */
struct usage {
    uint64_t last_time; /* 0 before its first use */
    uint64_t last_use;
    struct next_use next_use; /* none while predictions are not trusted */
    uint64_t expected_time;   /* kept even then, so that trust can be won back */
};

struct recorded_launch {
    uint32_t first_use; /* modulo 2^32 */
    struct past_launch past;
    float pages_in_place; /* what it sent over PCIe by using pages on the host */
};

struct recorded_use {
    uint32_t gap; /* 0 while unknown */
    uint16_t slot;
    bool dies;
};

struct history {
    int trust; /* rises with each distant use that came when expected, and falls with the others */
    int lateness;       /* rises with each use that came more than a lag after the one before */
    uint64_t unseen_at; /* the latest launch whose uses were not recorded, since the job fitted */
    uint64_t cursor, cursor_end; /* the uses of the launch one lag ago */
    struct ring launch_ring, use_ring;
    struct steps steps;
    struct recorded_launch launches[STEPS_LONGEST_HISTORY];
    struct recorded_use uses[HISTORY_MOST_USES];
};

/* Touches the memory that steps of ordinary length need, so that the process does not grow as they
 * run. Release it with free(). */
struct history *history_create(void);
/* `predicts` is false while the job fits, when nothing needs to know what comes next. */
void history_add_launch(struct history *history, uint32_t signature, bool predicts);
/* Records a use by the latest launch, and sets the tensor's next use. */
void history_add_use(struct history *history, struct usage *usage, uint16_t slot);
/* The latest launch has made its new tensors live. */
void history_set_live_pages(struct history *history, uint32_t live_pages);
void history_add_death(struct history *history, const struct usage *usage);

/* NULL if the launch has been forgotten, or is yet to come. */
static inline struct recorded_launch *history_launch(struct history *history, uint64_t time) {
    const struct ring *ring = &history->launch_ring;
    return ring_holds(ring, time - 1) ? &history->launches[ring_index(ring, time - 1)] : NULL;
}

/* The length of the repeating series of launches (the lag of core/steps.h), unless the same
 * launches have turned out to use different tensors each time. */
static inline uint32_t history_period(struct history *history) {
    const struct steps *steps = &history->steps;
    return history->trust >= 0 && history_launch(history, steps->now - steps->lag) != NULL
               ? steps->lag
               : 0;
}

static inline bool history_is_erratic(const struct history *history) {
    return history->trust < -DISTRUST_LIMIT / 2;
}

#endif
