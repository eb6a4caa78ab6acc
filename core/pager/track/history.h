/* What followed each use of a tensor, so that the same can be expected a step later.
 *
 * A use is known by its launch and by the slot of its pointer in that launch, never by
 * address, since addresses change from step to step. When the tensor is used again or
 * freed, its previous use learns how many launches later that was. */
#ifndef MEMSHIM_CORE_PAGER_TRACK_HISTORY_H
#define MEMSHIM_CORE_PAGER_TRACK_HISTORY_H

#include "core/steps.h"
#include "policies/policy.h"

enum { HISTORY_USES = 1 << 19, DISTRUST_LIMIT = 256 };

/* Kept with each tensor. */
struct usage {
    uint64_t last_time; /* 0 before its first use */
    uint64_t last_use;
    struct next_use next_use; /* none while predictions are not trusted */
    uint64_t expected_time;   /* kept even then, so that trust can be won back */
};

struct history {
    struct steps steps;
    int trust; /* rises with each distant use that came when expected, and falls with the others */
    uint64_t use_count;
    uint64_t cursor, cursor_end; /* the uses of the launch one lag ago */
    struct {
        uint32_t first_use; /* modulo 2^32 */
        uint32_t live_pages;
    } launches[STEPS_HISTORY];
    struct {
        uint32_t gap; /* 0 while unknown */
        uint16_t slot;
        bool dies;
    } uses[HISTORY_USES];
};

/* All its memory is touched here, so that the process does not grow later. */
struct history *history_create(void);
/* `predicts` is false while the job fits, when nothing needs to know what comes next. */
void history_add_launch(struct history *history, uint32_t signature, bool predicts);
/* Records a use by the latest launch, and sets the tensor's next use. */
void history_add_use(struct history *history, struct usage *usage, uint16_t slot);
void history_add_death(struct history *history, const struct usage *usage);

/* The lag, unless the same launches have turned out to use different tensors each time. */
static inline uint32_t history_period(const struct history *history) {
    return history->trust >= 0 ? history->steps.lag : 0;
}

static inline bool history_is_erratic(const struct history *history) {
    return history->trust < -DISTRUST_LIMIT / 2;
}

static inline uint32_t *history_live_pages(struct history *history, uint64_t time) {
    return &history->launches[time % STEPS_HISTORY].live_pages;
}

#endif
