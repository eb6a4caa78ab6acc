/* The `lru` policy evicts the least recently used page. It never evicts or fetches ahead of
 * need. */
#include "policies/recency.h"

#include <stdlib.h>

struct lru {
    const struct policy_view *view;
    struct recent *list;
    struct recent entries[];
};

static void *create(const struct policy_view *view) {
    struct lru *lru = calloc(1, sizeof *lru + view->page_count * sizeof *lru->entries);
    if (lru != NULL) {
        lru->view = view;
    }
    return lru;
}

static void update(void *state, uint32_t page, struct page_facts facts) {
    struct lru *lru = state;
    recency_update(&lru->list, &lru->entries[page], page, facts.place == PLACE_DEVICE,
                   facts.used_now, lru->view->now);
}

static uint32_t victim(void *state) {
    struct lru *lru = state;
    const struct recent *oldest = recency_oldest(lru->list, lru->view);
    return oldest != NULL ? oldest->page : NO_PAGE;
}

const struct policy policy_lru = {
    .create = create, .destroy = free, .update = update, .victim = victim};
