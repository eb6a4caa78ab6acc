/* A budget counts the bytes of one kind of memory against a limit. The pager keeps one budget for
 * each device and one for pinned host memory. The functions here only count; callers enforce the
 * limit. */
#ifndef MEMSHIM_CORE_BUDGET_H
#define MEMSHIM_CORE_BUDGET_H

#include "core/base.h"

struct budget {
    uint64_t limit_bytes;
    uint64_t most_bytes; /* the most that the limit may grow to, or 0 if it is fixed */
    uint64_t used_bytes;
    uint64_t peak_bytes;     /* the highest value that `used_bytes` has had */
    uint64_t reserved_bytes; /* counted against the host limit, but not yet pinned */
};

/* Returns the highest value that the limit can reach. */
static inline uint64_t budget_most_bytes(const struct budget *budget) {
    return MAX(budget->limit_bytes, budget->most_bytes);
}

/* Counts `bytes` more as used, without checking the limit. */
static inline void budget_charge(struct budget *budget, uint64_t bytes) {
    budget->used_bytes += bytes;
    budget->peak_bytes = MAX(budget->peak_bytes, budget->used_bytes);
}

#endif
