/* The agenda keeps the live pages of the device and of the host in queues, sorted by when they are
 * *due*: the launch at which each is predicted to be used next, or to die. Device pages with no
 * prediction are kept in LRU order instead. */
#ifndef MEMSHIM_POLICIES_PREDICT_AGENDA_H
#define MEMSHIM_POLICIES_PREDICT_AGENDA_H

#include "policies/predict/cover.h"
#include "policies/recency.h"

#include <bsd/sys/tree.h>

struct entry {
    struct recent recent;
    RB_ENTRY(entry) node;
    struct queue *queue; /* the one it is in, or NULL if its next use is not known */
    struct trail trail;
    uint64_t due;
    uint64_t moved_at;   /* the launch at which it last began to move */
    uint64_t rent_bytes; /* the bytes used in place on the host since `rented_at` */
    uint64_t rented_at;  /* the launch at which the count of `rent_bytes` began */
    uint32_t slot;       /* the slot of the outline in which it is due */
    enum place place;
    enum idle_kind kind;
};

RB_HEAD(queue, entry);

struct agenda {
    const struct policy_view *view;
    struct entry *entries;
    uint32_t page_end;          /* one more than the highest page number seen */
    uint64_t forgets_at;        /* the launch at which it next looks for overdue pages */
    struct recent *unpredicted; /* the LRU list of device pages that have no prediction */
    struct queue on_device[IDLE_KINDS];
    struct queue to_fetch, to_die; /* host pages that will be used again, and those that will not */
    struct situation situation;    /* its censuses are kept current while it has an outline */
};

static inline uint32_t agenda_page_of(const struct agenda *agenda, const struct entry *entry) {
    return entry != NULL ? (uint32_t)(entry - agenda->entries) : NO_PAGE;
}

static inline enum readiness agenda_readiness_of(const struct agenda *agenda,
                                                 const struct entry *entry) {
    return agenda->view->readiness(agenda->view->space, agenda_page_of(agenda, entry));
}

/* The page's readiness for a move ahead of need. A page that has already begun to move during this
 * launch counts as held. Otherwise it could go back and forth for ever while the launch waits for
 * moves to end. */
static inline enum readiness agenda_readiness_ahead(const struct agenda *agenda,
                                                    const struct entry *entry) {
    return entry->moved_at == agenda->view->now ? PAGE_HELD : agenda_readiness_of(agenda, entry);
}

void agenda_update(struct agenda *agenda, uint32_t page, struct page_facts facts);
/* Asks the space for new predictions for the pages that are at least OVERDUE_LAUNCHES overdue. */
void agenda_forget_overdue(struct agenda *agenda);
/* Switches to a new outline: asks again about the pages that have no prediction, and counts all
 * pages by its slots. Stops counting if `outline` is NULL. */
void agenda_follow(struct agenda *agenda, const struct outline *outline);
/* Moves the situation on to the slot of the current launch. */
void agenda_advance(struct agenda *agenda);
/* Returns the page that is due last among those that are not held, or NULL. If that page is busy,
 * it prefers a ready one that is due at least three quarters as far ahead. */
struct entry *agenda_last_of(struct agenda *agenda, struct queue *queue);
/* Returns a ready page that is due in that slot or later, searching from the one that is due last.
 * Returns NULL if a short search finds none. */
struct entry *agenda_last_ready(struct agenda *agenda, struct queue *queue, uint32_t slot);
/* Returns the host page that is needed after `entry`, or the first if `entry` is NULL. */
struct entry *agenda_next_to_fetch(struct agenda *agenda, struct entry *entry);
/* Makes every page due later by that many launches, or earlier if negative. */
void agenda_shift(struct agenda *agenda, int32_t launches);

#endif
