/* The uses of a page that came long before it was due, as when tensors are born in its gaps. Those
 * cannot be foreseen from the tensors that it holds, but they recur from step to step. */
#ifndef MEMSHIM_CORE_PAGER_TRACK_SURPRISES_H
#define MEMSHIM_CORE_PAGER_TRACK_SURPRISES_H

#include "policies/policy.h"

/* Start with {0}. */
struct surprises {
    uint64_t since, last_use;
    float bytes, bytes_before; /* since then, and in the step before */
};

void surprises_see_use(struct surprises *surprises, const struct policy_view *view,
                       struct next_use expected, uint64_t bytes);
/* How long until such uses, made over PCIe, would outweigh a move. 0 if more than a step. */
uint64_t surprises_patience(const struct surprises *surprises, const struct policy_view *view);

#endif
