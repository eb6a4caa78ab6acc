/* The automatic cache optimiser. While the job runs, it gives idle memory back to the system when
 * the cache is nearly full or mostly idle.
 *
 * A frame that the next step needs again is dear to make anew. So it releases only what has been
 * idle since it last looked, and looks less often after each release. */
#ifndef MEMSHIM_CORE_WORK_UPKEEP_H
#define MEMSHIM_CORE_WORK_UPKEEP_H

#include "core/work/manager.h"

#define HIGH_USAGE 0.9
#define HIGH_FRAGMENTATION 0.4

enum { UPKEEP_ACTIONS = 32 };

enum upkeep_trigger { TRIGGER_USAGE, TRIGGER_FRAGMENTATION, TRIGGER_REQUEST };

struct upkeep_action {
    enum upkeep_trigger trigger;
    uint64_t launch;
    uint64_t released_bytes[TIERS];
};

/* Start with {0}. */
struct upkeep {
    uint64_t looks_at; /* a launch */
    uint64_t count, released_bytes;
    struct upkeep_action actions[UPKEEP_ACTIONS]; /* the latest, at their number modulo the size */
};

/* For when the program has just waited for the GPU. */
void upkeep_look(struct upkeep *upkeep, struct manager *manager, uint64_t launch);
/* Releases all that is idle now, and returns how many bytes that was. */
uint64_t upkeep_release_all(struct upkeep *upkeep, struct manager *manager, uint64_t launch);

#endif
