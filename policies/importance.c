/* Evicts the page with the lowest importance x uses / (1 + age).
 *
 * Scores change with time, so no one order holds. Among pages with the same weight, which is
 * importance x uses, the oldest scores lowest, though: there is a list for each weight, and only
 * their heads are compared. Weights share lists, eight to an octave, so a score is right within an
 * eighth. */
#include "policies/recency.h"

#include <stdlib.h>

enum { CLASSES = 8 * 40, WEIGHT_UNIT = 256 };

struct entry {
    struct recent recent;
    uint32_t uses;
    uint64_t weight; /* in WEIGHT_UNITs */
};

struct importance {
    const struct policy_view *view;
    struct recent *lists[CLASSES];
    unsigned highest_class;
    struct entry entries[];
};

static unsigned class_of(uint64_t weight) {
    unsigned shift = weight < 16 ? 0 : 60 - (unsigned)__builtin_clzll(weight);
    return 8 * shift + (unsigned)(weight >> shift);
}

static void *create(const struct policy_view *view) {
    struct importance *policy =
        calloc(1, sizeof *policy + view->page_count * sizeof *policy->entries);
    if (policy != NULL) {
        policy->view = view;
    }
    return policy;
}

static void update(void *state, uint32_t page, struct page_facts facts) {
    struct importance *policy = state;
    struct entry *entry = &policy->entries[page];
    entry->uses =
        facts.place == PLACE_NONE ? 0 : entry->uses + (facts.used_now && entry->uses < UINT32_MAX);
    /* Uses are counted only under pressure, but a live page has had one. */
    uint64_t weight = (uint64_t)((double)facts.importance * MAX(entry->uses, 1) * WEIGHT_UNIT);
    if (facts.used_now || weight != entry->weight) {
        recency_remove(&policy->lists[class_of(entry->weight)], &entry->recent);
    }
    entry->weight = weight;
    unsigned class = class_of(weight);
    policy->highest_class = MAX(policy->highest_class, class);
    recency_update(&policy->lists[class], &entry->recent, page, facts.place == PLACE_DEVICE, false,
                   policy->view->now);
}

static uint32_t victim(void *state) {
    struct importance *policy = state;
    uint32_t best = NO_PAGE;
    double best_score = 0;
    for (unsigned class = 0; class <= policy->highest_class; class ++) {
        const struct recent *oldest = recency_oldest(policy->lists[class], policy->view);
        if (oldest != NULL) {
            double score = (double)policy->entries[oldest->page].weight /
                           (double)(1 + policy->view->now - oldest->last_use);
            if (best == NO_PAGE || score < best_score) {
                best = oldest->page;
                best_score = score;
            }
        }
    }
    return best;
}

const struct policy policy_importance = {
    .create = create, .destroy = free, .update = update, .victim = victim};
