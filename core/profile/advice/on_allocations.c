/* Advice on how the program allocates memory. */
#include "core/profile/advice/adviser.h"

#define LOW_REUSE 0.7
#define COSTLY_FRAGMENTATION 0.1

enum { OLD_SECONDS = 3600, MANY_ALLOCATIONS = 1000 };

/* The cache's own statistics describe only the present, and at exit the whole cache is unused. So
 * fragmentation is measured as the allocated peak less the need. The threshold is lower for a job
 * that is over its limit. */
void advise_on_fragmentation(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    uint64_t idle_bytes = saturating_sub(run->allocated.peak_bytes, adviser->findings->need_bytes);
    double share = (double)idle_bytes / (double)MAX(run->allocated.peak_bytes, 1);
    if (share > (adviser->usage > 1 ? COSTLY_FRAGMENTATION : HIGH_FRAGMENTATION) &&
        idle_bytes > run->limit_bytes / 100 && run->profile->has_tensors && !run->has_segments) {
        struct advice *advice =
            adviser_add(adviser, "fragmentation", "Use expandable segments", PRIORITY_MEDIUM);
        advice->saved_bytes = idle_bytes;
        EVIDENCE(advice,
                 "PyTorch reserved %s more than its tensors needed at their peak, which is %d%% of "
                 "all the memory that it held. The saving is in reserved memory, not in tensors.",
                 SIZE(idle_bytes), percent(share));
        CHANGE(advice, "Set PYTORCH_ALLOC_CONF=expandable_segments:True.");
    }
}

void advise_on_allocations(const struct adviser *adviser) {
    const struct pager_statistics *totals = &adviser->findings->totals;
    uint64_t fresh = totals->allocations_made - totals->allocations_reusing;
    uint64_t remade_bytes =
        saturating_sub(totals->backed_bytes, adviser->run->allocated.peak_bytes);
    if ((double)totals->allocations_reusing < LOW_REUSE * (double)totals->allocations_made &&
        remade_bytes > 2 * adviser->run->allocated.peak_bytes) {
        struct advice *advice = adviser_add(adviser, "reuse", "Reuse buffers", PRIORITY_MEDIUM);
        advice->saved_bytes = remade_bytes;
        EVIDENCE(advice,
                 "%" PRIu64 " of %" PRIu64 " allocations needed new memory from the driver, "
                 "%s in all. Reuse would reduce that total, but not the peak.",
                 fresh, totals->allocations_made, SIZE(totals->backed_bytes));
        CHANGE(advice, "Keep buffers from step to step or use cudaMallocAsync, and take "
                       "torch.cuda.empty_cache() out of the loop.");
    }
    uint64_t idle_bytes = totals->held_bytes - totals->live_bytes;
    bool is_old = totals->age_seconds > OLD_SECONDS * (double)totals->live_allocations;
    if (is_old &&
        adviser->findings->roles.bytes[ROLE_OTHER] > adviser->findings->need_bytes / 100 &&
        adviser->findings->roles.is_known[ROLE_OTHER]) {
        struct advice *advice =
            adviser_add(adviser, "age", "Free buffers that are no longer needed", PRIORITY_LOW);
        advice->saved_bytes = adviser->findings->roles.bytes[ROLE_OTHER];
        EVIDENCE(advice,
                 "Allocations are over an hour old on average, and %s that is not model state "
                 "stays allocated from step to step.",
                 SIZE(advice->saved_bytes));
        CHANGE(advice, "Keep datasets on the CPU, and log loss.item() rather than tensors.");
    }
    if (totals->live_allocations > MANY_ALLOCATIONS && !adviser->run->profile->has_tensors) {
        struct advice *advice =
            adviser_add(adviser, "allocations", "Pool small allocations", PRIORITY_LOW);
        advice->saved_bytes = idle_bytes;
        EVIDENCE(advice,
                 "%" PRIu64 " allocations are alive, with %s of unused memory between them.",
                 totals->live_allocations, SIZE(idle_bytes));
        CHANGE(advice, "Allocate one block for each group of buffers that are used together.");
    }
}
