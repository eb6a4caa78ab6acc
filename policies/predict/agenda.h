/* The live pages in the order in which they are due, on each side of PCIe. */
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
    uint64_t rent_bytes; /* used in place on the host */
    uint64_t rented_at;  /* the launch from which those are counted */
    uint32_t slot;       /* in which it is due */
    enum place place;
    enum idle_kind kind;
};

RB_HEAD(queue, entry);

struct agenda {
    const struct policy_view *view;
    struct entry *entries;
    uint32_t page_end;          /* no page from here on was ever seen */
    uint64_t forgets_at;        /* the launch at which it next looks for overdue pages */
    struct recent *unpredicted; /* on the device */
    struct queue on_device[IDLE_KINDS];
    struct queue to_fetch, to_die; /* on the host */
    struct situation situation;    /* its censuses are kept current while it has an outline */
};

static inline uint32_t agenda_page_of(const struct agenda *agenda, const struct entry *entry) {
    return entry != NULL ? (uint32_t)(entry - agenda->entries) : NO_PAGE;
}

static inline enum readiness agenda_readiness_of(const struct agenda *agenda,
                                                 const struct entry *entry) {
    return agenda->view->readiness(agenda->view->space, agenda_page_of(agenda, entry));
}

/* No page moves ahead twice at one launch, so a launch that waits for moves is sure to see them
 * end. */
static inline enum readiness agenda_readiness_ahead(const struct agenda *agenda,
                                                    const struct entry *entry) {
    return entry->moved_at == agenda->view->now ? PAGE_HELD : agenda_readiness_of(agenda, entry);
}

void agenda_update(struct agenda *agenda, uint32_t page, struct page_facts facts);
/* Asks again about the pages that were not used when they were due. */
void agenda_forget_overdue(struct agenda *agenda);
/* Counts the pages by the slots of a new outline, or stops counting if that is NULL. */
void agenda_follow(struct agenda *agenda, const struct outline *outline);
/* Moves the situation on to the slot of the current launch. */
void agenda_advance(struct agenda *agenda);
/* The page that is needed last and is not held, or a ready one that is needed nearly as late. */
struct entry *agenda_last_of(struct agenda *agenda, struct queue *queue);
/* The ready page that is needed last, if it is due in that slot or later. */
struct entry *agenda_last_ready(struct agenda *agenda, struct queue *queue, uint32_t slot);
/* The page on the host that is needed after `entry`, or first if that is NULL. */
struct entry *agenda_next_to_fetch(struct agenda *agenda, struct entry *entry);

#endif
