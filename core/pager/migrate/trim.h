/* While the job runs, gives idle memory back to the system when the space is nearly full or mostly
 * idle.
 *
 * A frame that the next step needs again is slow to make anew. So it releases only what has been
 * idle since it last looked, and looks less often after each release. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_TRIM_H
#define MEMSHIM_CORE_PAGER_MIGRATE_TRIM_H

#include "core/pager/state.h"

/* For when the program has just waited for the GPU. */
void trim_look(struct pager *pager, uint64_t launch);

#endif
