/* What the hooks on kernel launches, graph launches, copies and memsets do before they start a
 * submission (shim/cuda/submit/submission.h). */
#ifndef MEMSHIM_SHIM_HOOKS_BEFORE_WORK_H
#define MEMSHIM_SHIM_HOOKS_BEFORE_WORK_H

#include "shim/frameworks/torch/cache.h"
#include "shim/hooks/imports.h"

/* The work may start moves. So this function first looks for new libraries that could bypass the
 * hooks, and then makes PyTorch empty its cache if that is due. Call it without the lock. */
static inline void before_work(void) {
    imports_check_under_pressure();
    torch_cache_before_work();
}

#endif
