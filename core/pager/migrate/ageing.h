/* When pinned memory goes back to the system.
 *
 * Pinning is slow, so a job must not pay for it in every step. At first a free unpins at once. Once
 * memory has had to be pinned again, it goes only after it has been idle for a while, and each
 * further time that it comes back, that while doubles. Time is the clock's, since the job may have
 * stopped calling the driver. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_AGEING_H
#define MEMSHIM_CORE_PAGER_MIGRATE_AGEING_H

#include "core/pager/state.h"

/* Whether idle host frames are kept for a while. */
bool ageing_lingers(struct pager *pager);

#endif
