/* Evicts the page with the lowest importance x uses / (1 + age).
 *
 * Every page has the default importance, which therefore decides nothing. Scores change
 * with time, so no one order holds. Among pages with the same uses, though, the oldest
 * scores lowest: there is a list for each use count, and only their heads are compared.
 * Counts above 16 share lists, eight to an octave, so a score is right within an eighth. */
#include "policies/recency.h"

#include <stdlib.h>

#define DEFAULT_IMPORTANCE 0.5

enum { CLASSES = 8 * 30 };

struct entry {
    struct recent recent;
    uint32_t uses;
};

struct importance {
    const struct policy_view *view;
    struct recent *lists[CLASSES];
    unsigned highest_class;
    struct entry entries[];
};

static unsigned class_of(uint32_t uses) {
    unsigned shift = uses < 16 ? 0 : 28 - (unsigned)__builtin_clz(uses);
    return 8 * shift + (uses >> shift);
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
    if (facts.used_now || facts.place == PLACE_NONE) {
        recency_remove(&policy->lists[class_of(entry->uses)], &entry->recent);
        entry->uses = facts.place == PLACE_NONE ? 0 : entry->uses + (entry->uses < UINT32_MAX);
    }
    unsigned class = class_of(entry->uses);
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
            double score = DEFAULT_IMPORTANCE * policy->entries[oldest->page].uses /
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
