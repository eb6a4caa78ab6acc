/* Pages in order of last use, for the policies that need it. */
#ifndef MEMSHIM_POLICIES_RECENCY_H
#define MEMSHIM_POLICIES_RECENCY_H

#include "policies/policy.h"

#include <utlist.h>

struct recent {
    struct recent *prev, *next; /* prev is NULL while it is in no list */
    uint32_t page;
    uint64_t last_use;
};

static inline void recency_remove(struct recent **list, struct recent *entry) {
    if (entry->prev != NULL) {
        DL_DELETE(*list, entry);
        entry->prev = NULL;
    }
}

/* Lists a page as just used if it is new to the list or was used, and unlists it if told to. */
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

static inline struct recent *recency_oldest(struct recent *list, const struct policy_view *view) {
    while (list != NULL && view->readiness(view->space, list->page) == PAGE_HELD) {
        list = list->next;
    }
    return list;
}

#endif
