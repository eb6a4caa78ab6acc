#include "core/pager/track/history.h"

#include <stdlib.h>
#include <string.h>

/* Trust is lost only if three in four distant uses miss, and not by one odd step. */
enum { TRUST_A_HIT = 3, TRUST_LIMIT = 4096, DISTANT_LAUNCHES = 16 };

struct history *history_create(void) {
    struct history *history = malloc(sizeof *history);
    if (history != NULL) {
        explicit_bzero(history, sizeof *history);
    }
    return history;
}

static uint64_t first_use_at(const struct history *history, uint64_t time) {
    uint32_t back =
        (uint32_t)history->use_count - history->launches[time % STEPS_HISTORY].first_use;
    return history->use_count - back;
}

static bool is_remembered(const struct history *history, uint64_t use) {
    return history->use_count - use < HISTORY_USES;
}

void history_add_launch(struct history *history, uint32_t signature, bool predicts) {
    struct steps *steps = &history->steps;
    steps_add(steps, signature, predicts);
    history->launches[steps->now % STEPS_HISTORY].first_use = (uint32_t)history->use_count;
    history->cursor = history->cursor_end = 0;
    if (steps->lag != 0) {
        history->cursor = first_use_at(history, steps->now - steps->lag);
        history->cursor_end = first_use_at(history, steps->now - steps->lag + 1);
    }
}

/* A use within an eighth of the expected distance counts as foreseen. */
static void score(struct history *history, const struct usage *usage) {
    uint64_t now = history->steps.now;
    uint64_t distance = MAX(now, usage->expected_time) - usage->last_time;
    if (usage->expected_time != 0 && distance > DISTANT_LAUNCHES) {
        bool foreseen =
            MAX(now, usage->expected_time) - MIN(now, usage->expected_time) <= distance / 8;
        history->trust = foreseen ? MIN(history->trust + TRUST_A_HIT, TRUST_LIMIT)
                                  : MAX(history->trust - 1, -DISTRUST_LIMIT);
    }
}

static void link_last_use(struct history *history, const struct usage *usage, bool dies) {
    score(history, usage);
    if (usage->last_time != 0 && is_remembered(history, usage->last_use)) {
        uint64_t gap = history->steps.now + dies - usage->last_time;
        history->uses[usage->last_use % HISTORY_USES].gap = (uint32_t)MIN(gap, UINT32_MAX);
        history->uses[usage->last_use % HISTORY_USES].dies = dies;
    }
}

/* Slots mostly come in the same order, so the search starts where the last one ended. */
static struct next_use recall(struct history *history, uint16_t slot) {
    for (uint64_t use = history->cursor; use < history->cursor_end && is_remembered(history, use);
         use++) {
        if (history->uses[use % HISTORY_USES].slot == slot) {
            uint32_t gap = history->uses[use % HISTORY_USES].gap;
            history->cursor = use + 1;
            return (struct next_use){gap != 0 ? history->steps.now + gap : 0,
                                     history->uses[use % HISTORY_USES].dies};
        }
    }
    return (struct next_use){0};
}

void history_add_use(struct history *history, struct usage *usage, uint16_t slot) {
    if (usage->last_time == history->steps.now) {
        return;
    }
    link_last_use(history, usage, false);
    struct next_use next_use = recall(history, slot);
    *usage = (struct usage){history->steps.now, history->use_count,
                            history_period(history) != 0 ? next_use : (struct next_use){0},
                            next_use.time};
    history->uses[history->use_count % HISTORY_USES].gap = 0;
    history->uses[history->use_count % HISTORY_USES].slot = slot;
    history->use_count++;
}

void history_add_death(struct history *history, const struct usage *usage) {
    link_last_use(history, usage, true);
}
