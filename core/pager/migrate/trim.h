/* The automatic space optimiser. While the job runs, it gives idle memory back to the system when
 * the space is nearly full or mostly idle.
 *
 * A frame that the next step needs again is slow to make anew. So it releases only what has been
 * idle since it last looked, and looks less often after each release. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_TRIM_H
#define MEMSHIM_CORE_PAGER_MIGRATE_TRIM_H

#include "core/pager/pager.h"

#define HIGH_USAGE 0.9
#define HIGH_FRAGMENTATION 0.4

enum { TRIM_ACTIONS = 32 };

enum trim_trigger { TRIGGER_USAGE, TRIGGER_FRAGMENTATION, TRIGGER_REQUEST };

struct trim_action {
    enum trim_trigger trigger;
    uint64_t launch;
    uint64_t released_bytes[TIERS];
};

/* Start with {0}. */
struct trim {
    uint64_t looks_at; /* a launch */
    uint64_t count, released_bytes;
    struct trim_action actions[TRIM_ACTIONS]; /* the latest, at their number modulo the size */
};

/* For when the program has just waited for the GPU. */
void trim_look(struct trim *trim, struct pager *pager, uint64_t launch);
/* Releases all that is idle now, and returns how many bytes that was. */
uint64_t trim_release_all(struct trim *trim, struct pager *pager, uint64_t launch);

#endif
