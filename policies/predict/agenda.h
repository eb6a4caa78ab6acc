/* The agenda is the `predict` policy's index of live pages, sorted by when they are *due*: the
 * launch at which each page is predicted to be used next or to be freed (to *die*). predict.c
 * evicts the device pages that are due last, and fetches the host pages that are due first.
 *
 * Each *queue* is a red-black tree ordered by due time. Device pages with no prediction are kept in
 * an LRU list instead, and host pages with no prediction are in no list. The agenda also counts the
 * pages that are due in each slot of the outline (outline.h), as the input of cover.h. */
#ifndef MEMSHIM_POLICIES_PREDICT_AGENDA_H
#define MEMSHIM_POLICIES_PREDICT_AGENDA_H

#include "policies/predict/cover.h"
#include "policies/recency.h"

#include <bsd/sys/tree.h>

/* The policy's state for one page. */
struct entry {
    struct recent recent; /* the link in the agenda's `unpredicted` list */
    RB_ENTRY(entry) node;
    struct queue *queue; /* the queue that holds the page, or NULL if its next use is unknown */
    struct trail trail;
    uint64_t due;        /* the launch at which the page is due */
    uint64_t moved_at;   /* the launch at which the page last began to move */
    uint64_t rent_bytes; /* the PCIe traffic from accessing the page in place since `rented_at` */
    uint64_t rented_at;  /* the launch at which the count of `rent_bytes` began */
    uint32_t slot;       /* the slot of the outline in which the page is due */
    enum place place;
    enum gap_kind kind;
};

RB_HEAD(queue, entry);

struct agenda {
    const struct policy_view *view;
    struct entry *entries;      /* indexed by page number */
    uint32_t page_end;          /* one more than the highest page number seen */
    uint64_t forgets_at;        /* the launch at which to look for overdue pages again */
    struct recent *unpredicted; /* the LRU list of device pages that have no prediction */
    struct queue on_device[GAP_KINDS];
    struct queue to_fetch, to_die; /* host pages that will be used again, and those that will not */
    /* The counts of pages in the situation are kept current while `situation.outline` is not
     * NULL. */
    struct situation situation;
};

/* Returns the entry's page number, or NO_PAGE if `entry` is NULL. */
static inline uint32_t agenda_page_of(const struct agenda *agenda, const struct entry *entry) {
    return entry != NULL ? (uint32_t)(entry - agenda->entries) : NO_PAGE;
}

static inline enum readiness agenda_readiness_of(const struct agenda *agenda,
                                                 const struct entry *entry) {
    return agenda->view->readiness(agenda->view->space, agenda_page_of(agenda, entry));
}

/* Returns the page's readiness for a move that no launch requires yet. A page that has already
 * begun a move during the current launch counts as held. Otherwise the page could move back and
 * forth forever while the launch waits for moves to end. */
static inline enum readiness agenda_readiness_ahead(const struct agenda *agenda,
                                                    const struct entry *entry) {
    return entry->moved_at == agenda->view->now ? PAGE_HELD : agenda_readiness_of(agenda, entry);
}

/* Stores the page's new facts, and puts the page in the queue or list that matches them. */
void agenda_update(struct agenda *agenda, uint32_t page, struct page_facts facts);
/* Asks the space for new predictions for the pages that are at least OVERDUE_LAUNCHES overdue. */
void agenda_forget_overdue(struct agenda *agenda);
/* Switches to a new outline. Asks the space to predict the pages that have no prediction, and then
 * counts all pages by the slot in which they are due. If `outline` is NULL, only stops the
 * counting. */
void agenda_follow(struct agenda *agenda, const struct outline *outline);
/* Advances `situation.first` to the slot of the current launch. Pages that were due in the slots
 * that have passed are then counted in the current slot. */
void agenda_advance(struct agenda *agenda);
/* Returns the page in the queue that is due last and is not held, or NULL if there is none. If that
 * page is busy, returns instead a ready page that is due at least three quarters as far ahead,
 * provided that a short search finds one. */
struct entry *agenda_last_of(struct agenda *agenda, struct queue *queue);
/* Returns a ready page in the queue that is due in `slot` or later. The search starts at the page
 * that is due last, and returns NULL if it finds no such page within PAGES_SKIPPED skips. */
struct entry *agenda_last_ready(struct agenda *agenda, struct queue *queue, uint32_t slot);
/* Returns the host page that is needed next after `entry`, or the page that is needed first if
 * `entry` is NULL. Returns NULL at the end of the queue. */
struct entry *agenda_next_to_fetch(struct agenda *agenda, struct entry *entry);
/* Adds `launches`, which may be negative, to the due time of every page that has a prediction. */
void agenda_shift(struct agenda *agenda, int32_t launches);

#endif
