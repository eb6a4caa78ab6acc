/* Rule 7's second guard: work that names a freed tensor makes it live again, however late. */
#ifndef MEMSHIM_CORE_PAGER_LIVENESS_REVIVAL_H
#define MEMSHIM_CORE_PAGER_LIVENESS_REVIVAL_H

#include "core/pager/state/state.h"

/* Call it before the launch's claims are taken. False if some bytes were already gone; nothing is
 * discarded from then on. */
bool revival_scan(struct pager *pager, struct thread_state *thread,
                  const struct footprint *footprint);

#endif
