/* What `predict` knows: the pages in the order in which they are due, and the demand for frames.
 *
 * The step before gives each page's next use, and the number of live pages at each coming moment.
 * Take away the pages that will still be on the host then, and what is left is the demand. */
#ifndef MEMSHIM_POLICIES_AGENDA_H
#define MEMSHIM_POLICIES_AGENDA_H

#include "policies/forecast.h"
#include "policies/recency.h"

#include <bsd/sys/tree.h>

struct entry {
    struct recent recent;
    RB_ENTRY(entry) node;
    struct schedule *schedule; /* the one it is in, or NULL */
    uint64_t due;
    enum place place;
    bool is_clean;
    uint64_t rent_bytes; /* used in place since it came to the host */
};

RB_HEAD(schedule, entry);

struct agenda {
    const struct policy_view *view;
    struct recent *unpredicted;       /* on the device */
    struct schedule on_device[2];     /* by whether it is cheap: clean, or never to come back */
    struct schedule to_fetch, to_die; /* on the host */
    uint32_t clean_count, on_host, unpredicted_on_host;
    uint32_t page_end;        /* no page from here on was ever seen */
    uint32_t forecast_period; /* 0 while there is no forecast */
    uint64_t caught_up_at, foresees_at;
    bool wants_foresight;
    uint32_t most_live; /* in it */
    struct forecast forecast;
    struct entry entries[];
};

static inline uint32_t agenda_page_of(const struct agenda *agenda, const struct entry *entry) {
    return entry != NULL ? (uint32_t)(entry - agenda->entries) : NO_PAGE;
}

static inline enum readiness agenda_readiness_of(const struct agenda *agenda,
                                                 const struct entry *entry) {
    return agenda->view->readiness(agenda->view->space, agenda_page_of(agenda, entry));
}

/* These two serve as a policy's. */
void *agenda_create(const struct policy_view *view);
void agenda_update(void *state, uint32_t page, struct page_facts facts);
/* Brings it up to the present. False if it has no forecast. */
bool agenda_catch_up(struct agenda *agenda);
/* The page that is needed last and is not held, or a ready one that is needed nearly as late. */
struct entry *agenda_last_of(struct agenda *agenda, struct schedule *schedule);
/* The ready page on the host that is needed first. */
struct entry *agenda_first_to_fetch(struct agenda *agenda);

#endif
