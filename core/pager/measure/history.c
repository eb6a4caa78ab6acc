#include "core/pager/measure/history.h"

#include <stdlib.h>
#include <string.h>

struct history *history_create(void) {
    struct history *history = calloc(1, sizeof *history);
    if (history != NULL) {
        history->launch_ring.size = STEPS_HISTORY;
        history->use_ring.size = HISTORY_USES;
        steps_touch(&history->steps);
        explicit_bzero(history->launches, STEPS_HISTORY * sizeof *history->launches);
        explicit_bzero(history->uses, HISTORY_USES * sizeof *history->uses);
    }
    return history;
}

static uint64_t first_use_of(const struct history *history, const struct recorded_launch *launch) {
    uint64_t count = history->use_ring.count;
    return count - (uint32_t)((uint32_t)count - launch->first_use);
}

static struct recorded_use *use_at(struct history *history, uint64_t number) {
    const struct ring *ring = &history->use_ring;
    return ring_holds(ring, number) ? &history->uses[ring_index(ring, number)] : NULL;
}

/* A launch is taken to last as long as it did a step ago, until it has been timed itself. */
void history_add_launch(struct history *history, uint32_t signature, bool predicts) {
    struct steps *steps = &history->steps;
    steps_add(steps, signature, predicts);
    history->unseen_at = predicts ? history->unseen_at : steps->now;
    if (steps->lag > history->launch_ring.size / 2) {
        RING_DOUBLE(&history->launch_ring, history->launches);
    }
    struct recorded_launch *launch = &history->launches[ring_add(&history->launch_ring)];
    *launch = (struct recorded_launch){.first_use = (uint32_t)history->use_ring.count};
    history->cursor = history->cursor_end = 0;
    uint64_t then = steps->now - steps->lag;
    const struct recorded_launch *past = steps->lag != 0 ? history_launch(history, then) : NULL;
    if (past != NULL) {
        launch->past = past->past;
        history->cursor = first_use_of(history, past);
        history->cursor_end = first_use_of(history, history_launch(history, then + 1));
    }
    uint64_t step_uses = history->use_ring.count - history->cursor;
    if (past != NULL && step_uses > history->use_ring.size / 4 * 3) {
        RING_DOUBLE(&history->use_ring, history->uses);
    }
}

/* Raises or lowers the trust in predictions. A prediction counts as correct if its error is at most
 * an eighth of the gap. */
static void score(struct history *history, const struct usage *usage) {
    uint64_t now = history->steps.now;
    uint64_t distance = MAX(now, usage->expected_time) - usage->last_time;
    if (usage->expected_time != 0 && distance > DISTANT_LAUNCHES) {
        bool foreseen =
            MAX(now, usage->expected_time) - MIN(now, usage->expected_time) <= distance / 8;
        history->trust = foreseen ? MIN(history->trust + TRUST_PER_HIT, TRUST_LIMIT)
                                  : MAX(history->trust - 1, -DISTRUST_LIMIT);
    }
}

static void link_last_use(struct history *history, const struct usage *usage, bool dies) {
    score(history, usage);
    struct recorded_use *last = usage->last_time != 0 ? use_at(history, usage->last_use) : NULL;
    if (last != NULL) {
        last->gap = (uint32_t)MIN(history->steps.now + dies - usage->last_time, UINT32_MAX);
        last->dies = dies;
    }
}

/* Lengthens the step if many tensors are used again only after more than one lag, which shows that
 * the real step is longer than the lag. */
static void check_lag(struct history *history, const struct usage *usage) {
    uint64_t gap =
        usage->last_time > history->unseen_at ? history->steps.now - usage->last_time : 0;
    history->lateness = gap > history->steps.lag ? history->lateness + LATENESS_PER_USE
                                                 : MAX(history->lateness - 1, 0);
    if (history->lateness > LATENESS_LIMIT) {
        history->lateness = 0;
        steps_lengthen(&history->steps, gap);
    }
}

/* Predicts the next use from the use of the same slot by the launch one lag ago. Slots mostly come
 * in the same order, so the search starts after the previous match. */
static struct next_use recall(struct history *history, uint16_t slot) {
    for (uint64_t number = history->cursor; number < history->cursor_end; number++) {
        const struct recorded_use *use = use_at(history, number);
        if (use != NULL && use->slot == slot) {
            history->cursor = number + 1;
            return (struct next_use){use->gap != 0 ? history->steps.now + use->gap : 0, use->dies};
        }
    }
    return (struct next_use){0};
}

void history_add_use(struct history *history, struct usage *usage, uint16_t slot) {
    if (usage->last_time == history->steps.now) {
        return;
    }
    link_last_use(history, usage, false);
    check_lag(history, usage);
    struct next_use next_use = recall(history, slot);
    *usage = (struct usage){history->steps.now, history->use_ring.count,
                            history_period(history) != 0 ? next_use : (struct next_use){0},
                            next_use.time};
    history->uses[ring_add(&history->use_ring)] = (struct recorded_use){.slot = slot};
}

/* `most_live_pages` is a decaying peak: its excess over the current count shrinks by a quarter with
 * each step. */
void history_set_live_pages(struct history *history, uint32_t live_pages) {
    struct past_launch *launch = &history_launch(history, history->steps.now)->past;
    uint32_t excess = (uint32_t)saturating_sub(launch->most_live_pages, live_pages);
    launch->live_pages = live_pages;
    launch->most_live_pages = live_pages + excess * 3 / 4;
}

void history_add_death(struct history *history, const struct usage *usage) {
    link_last_use(history, usage, true);
}
