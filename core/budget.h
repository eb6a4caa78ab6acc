/* A count of bytes in use, with its peak and perhaps a limit. */
#ifndef MEMSHIM_CORE_BUDGET_H
#define MEMSHIM_CORE_BUDGET_H

#include "core/base.h"

struct budget {
    uint64_t limit_bytes;
    uint64_t most_bytes; /* that the limit may grow to, if it may */
    uint64_t used_bytes;
    uint64_t peak_bytes;
    uint64_t reserved_bytes; /* not in use, but kept out of others' reach */
};

static inline uint64_t budget_most_bytes(const struct budget *budget) {
    return MAX(budget->limit_bytes, budget->most_bytes);
}

static inline void budget_charge(struct budget *budget, uint64_t bytes) {
    budget->used_bytes += bytes;
    budget->peak_bytes = MAX(budget->peak_bytes, budget->used_bytes);
}

#endif
