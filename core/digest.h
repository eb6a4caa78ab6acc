/* A digest of one piece of a page, as the GPU computes it (shim/cuda/kernels/digest_kernel.h). Two
 * pieces with the same digest are taken to have the same bytes. */
#ifndef MEMSHIM_CORE_DIGEST_H
#define MEMSHIM_CORE_DIGEST_H

#include "core/base.h"

#include <string.h>

#define DIGEST_PIECE_BYTES (64 * KIB)

struct digest {
    uint64_t sums[4];
};

static inline bool digests_differ(const struct digest *one, const struct digest *other) {
    return memcmp(one, other, sizeof *one) != 0;
}

#endif
