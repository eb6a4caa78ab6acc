/* Guesses whether a page that comes to the device will still be clean when it leaves.
 *
 * Keeping its host copy costs pinned memory and two digests, and the policy evicts such pages
 * first. So a copy is kept only while it is likely to save time. The guess is learned from the
 * results of earlier comparisons, for each page and for each *kind of use*, which is a kernel and
 * the position of a pointer in its parameters. A wrong guess costs only time. */
#ifndef MEMSHIM_CORE_PAGER_TRACK_CLEANLINESS_H
#define MEMSHIM_CORE_PAGER_TRACK_CLEANLINESS_H

#include "core/base.h"

enum { USE_KINDS = 4096, REMEMBERED_USES = 6 };

/* Of one page. Start with {0}. */
struct cleanliness {
    bool was_clean;    /* its last host copy saved most of a copy */
    uint8_t wasted;    /* how many host copies in a row have not */
    uint8_t skipped;   /* fetches since the last of those */
    uint8_t use_count; /* of different kinds, since it got its host copy */
    uint16_t uses[REMEMBERED_USES];
};

/* Of one device. Start with {0}. */
struct cleanliness_totals {
    uint32_t most_on_host;   /* live pages, which is the overflow */
    float link_load;         /* as in struct pace; 0 until it is known */
    uint32_t suspected_uses; /* so far */
    int8_t
        scores[USE_KINDS]; /* above 0 if that kind leaves pages clean, and below if it does not */
};

/* The page is being fetched, and `copies` other pages have host copies. */
bool cleanliness_wants_copy(struct cleanliness *page, const struct cleanliness_totals *totals,
                            uint32_t copies);
/* Work uses most of a page that has a host copy. `kind` is any hash of the kind of use. Returns
 * whether the copy is still worth keeping. */
bool cleanliness_note_use(struct cleanliness *page, struct cleanliness_totals *totals,
                          uint64_t kind);
/* The page has been compared with its host copy. */
void cleanliness_learn(struct cleanliness *page, struct cleanliness_totals *totals, bool was_clean);
/* Its host copy is given up without a comparison. */
void cleanliness_waste(struct cleanliness *page);

#endif
