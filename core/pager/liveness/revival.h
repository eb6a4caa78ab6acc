/* Makes a freed tensor live again when work is given its pointer, however long after the free. This
 * is the second guard of safety rule 7 (docs/architecture.md) against programs that use a tensor
 * after freeing it. The first guard is the grace period (lifetimes.h). Revival needs the work's
 * footprint, so it happens only under pressure or in a capture. */
#ifndef MEMSHIM_CORE_PAGER_LIVENESS_REVIVAL_H
#define MEMSHIM_CORE_PAGER_LIVENESS_REVIVAL_H

#include "core/pager/state/state.h"

/* Revives the freed tensors that the footprint names. Call it before the launch's claims are taken.
 * Returns false if some of their bytes had already been discarded, and from then on the pager keeps
 * every allocated page live. */
bool revival_scan(struct pager *pager, struct thread_state *thread,
                  const struct footprint *footprint);

#endif
