/* The `importance` policy evicts the page with the lowest score, where
 *
 *     weight = importance * uses
 *     score  = weight / (1 + launches since the page's last use)
 *
 * Scores change with every launch, so the pages cannot be kept sorted by score. But among pages of
 * equal weight, the least recently used page always has the lowest score. The policy therefore
 * keeps one LRU list for each *class* of similar weights, and compares only the heads of the lists.
 * There are eight classes for each doubling of the weight, so the victim's score is within an
 * eighth of the lowest. */
#include "policies/recency.h"

#include <stdlib.h>

enum { CLASSES = 8 * 40, WEIGHT_UNIT = 256 };

struct entry {
    struct recent recent;
    uint32_t uses;
    uint64_t weight; /* in fixed point, where WEIGHT_UNIT stands for 1 */
};

struct importance {
    const struct policy_view *view;
    struct recent *lists[CLASSES];
    unsigned highest_class;
    struct entry entries[];
};

/* Returns the weight's class, which is made from its binary exponent and its four leading bits. */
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
    /* The pager reports uses only while the job does not fit on the device. A live page has had at
     * least one use, even if none was reported. */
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
