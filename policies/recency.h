/* An LRU list of pages, shared by the `lru`, `importance` and `predict` policies. A list is a
 * pointer to its least recently used entry, or NULL if it is empty. The policy owns one
 * zero-initialized entry for each page. */
#ifndef MEMSHIM_POLICIES_RECENCY_H
#define MEMSHIM_POLICIES_RECENCY_H

#include "policies/policy.h"

#include <utlist.h>

struct recent {
    struct recent *prev, *next; /* `prev` is NULL while the entry is in no list */
    uint32_t page;
    uint64_t last_use; /* the launch at which the entry was last appended to a list */
};

/* Removes the entry from the list. Does nothing if the entry is in no list. */
static inline void recency_remove(struct recent **list, struct recent *entry) {
    if (entry->prev != NULL) {
        DL_DELETE(*list, entry);
        entry->prev = NULL;
    }
}

/* If `listed` is false, removes the entry from the list. Otherwise makes the entry the most
 * recently used, provided that `used` is true or the entry was not in the list. */
static inline void recency_update(struct recent **list, struct recent *entry, uint32_t page,
                                  bool listed, bool used, uint64_t now) {
    if (!listed || used) {
        recency_remove(list, entry);
    }
    if (listed && entry->prev == NULL) {
        entry->page = page;
        entry->last_use = now;
        DL_APPEND(*list, entry);
    }
}

/* Returns the least recently used entry whose page is not PAGE_HELD, or NULL if there is none. */
static inline struct recent *recency_oldest(struct recent *list, const struct policy_view *view) {
    while (list != NULL && view->readiness(view->space, list->page) == PAGE_HELD) {
        list = list->next;
    }
    return list;
}

#endif
