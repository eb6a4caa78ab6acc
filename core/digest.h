/* A digest is a 256-bit hash of one 64 KiB piece of a page, which a GPU kernel computes
 * (shim/cuda/kernels/digest_kernel.h). The pager assumes that two pieces with equal digests hold
 * the same bytes. It compares digests to avoid copying unchanged pieces back to the host, and to
 * verify moves. */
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
