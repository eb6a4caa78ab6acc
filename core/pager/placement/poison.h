/* With MEMSHIM_VERIFY=on, work that reads discarded bytes should find NaNs, and not another
 * page's plausible values. A discarded page that is fetched is filled during the fetch. This
 * module fills the pages that a launch may touch but does not fetch, which would otherwise be
 * mapped to any free frame. */
#ifndef MEMSHIM_CORE_PAGER_PLACEMENT_POISON_H
#define MEMSHIM_CORE_PAGER_PLACEMENT_POISON_H

#include "core/pager/liveness/claims.h"
#include "core/pager/placement/waiting.h"

/* Starts the moves that fill the discarded pages among the claims with NaNs. The caller must wait
 * for those moves. For unbounded work, pass NULL as `claims` to cover every page. */
void poison_start_unlocking(struct pager *pager, const struct claims *claims, struct wait *wait);

#endif
