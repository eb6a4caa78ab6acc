/* Predicts each tensor's next use from what happened one step earlier. A *step* is the series of
 * launches that the program repeats, and the *lag* is its length as core/steps.h finds it. Time is
 * counted in launches. The pager passes the predictions to the policy, with what the history
 * records of each launch.
 *
 * A use is identified by its launch and by its *slot*, the position of its pointer among that
 * launch's parameters. Addresses are never used, since they may change from step to step. When a
 * tensor is used again or freed, the record of its previous use gets the *gap*: how many launches
 * later that happened. The same gap is predicted for the matching use in the next step. */
#ifndef MEMSHIM_CORE_PAGER_MEASURE_HISTORY_H
#define MEMSHIM_CORE_PAGER_MEASURE_HISTORY_H

#include "core/pager/tunables.h"
#include "core/steps.h"
#include "policies/policy.h"

/* The history keeps HISTORY_USES uses at first, and more if a step has more. */
enum { HISTORY_USES = 1 << 19, HISTORY_MOST_USES = 1 << 23 };

/* The history's state for one tensor, stored in the tensor's extent. */
struct usage {
    uint64_t last_time;       /* the launch that last used the tensor; 0 before its first use */
    uint64_t last_use;        /* that use's number in `use_ring` */
    struct next_use next_use; /* the prediction; {0} while predictions are not trusted */
    uint64_t expected_time; /* the predicted time, trusted or not, so that trust can be regained */
};

struct recorded_launch {
    uint32_t first_use; /* the number of the launch's first use, modulo 2^32 */
    struct past_launch past;
    float pages_in_place; /* the launch's PCIe traffic from using host pages in place, in pages */
};

struct recorded_use {
    uint32_t gap; /* launches until the tensor's next use or its free; 0 while unknown */
    uint16_t slot;
    bool dies; /* the gap ends with a free, and not with another use */
};

struct history {
    int trust; /* rises with each distant use that came when expected, and falls with the others */
    int lateness;       /* rises with each use that came more than a lag after the one before */
    uint64_t unseen_at; /* the latest launch whose uses were not recorded, since the job fitted */
    uint64_t cursor, cursor_end; /* the not yet matched uses of the launch one lag ago */
    struct ring launch_ring, use_ring;
    struct steps steps;
    struct recorded_launch launches[STEPS_LONGEST_HISTORY];
    struct recorded_use uses[HISTORY_MOST_USES];
};

/* Returns an empty history, or NULL if there is no memory. Release it with free(). The memory that
 * steps of ordinary length need is touched now, so that the process does not grow as they run. */
struct history *history_create(void);
/* Records a new launch. `predicts` is false while the job fits, when no predictions are needed. */
void history_add_launch(struct history *history, uint32_t signature, bool predicts);
/* Records a use by the latest launch, and sets the tensor's next use. */
void history_add_use(struct history *history, struct usage *usage, uint16_t slot);
/* Records the number of live pages at the latest launch. Call it after that launch has made its new
 * tensors live. */
void history_set_live_pages(struct history *history, uint32_t live_pages);
/* Records that the tensor has been freed. */
void history_add_death(struct history *history, const struct usage *usage);

/* Returns the record of launch number `time`, or NULL if that launch is too old or yet to come. */
static inline struct recorded_launch *history_launch(struct history *history, uint64_t time) {
    const struct ring *ring = &history->launch_ring;
    return ring_holds(ring, time - 1) ? &history->launches[ring_index(ring, time - 1)] : NULL;
}

/* Returns the step's length in launches. Returns 0 if no step is known, or if predictions are not
 * trusted because the same launches have turned out to use different tensors each time. */
static inline uint32_t history_period(struct history *history) {
    const struct steps *steps = &history->steps;
    return history->trust >= 0 && history_launch(history, steps->now - steps->lag) != NULL
               ? steps->lag
               : 0;
}

/* Returns whether predictions have been failing for a long time. */
static inline bool history_is_erratic(const struct history *history) {
    return history->trust < -DISTRUST_LIMIT / 2;
}

#endif
