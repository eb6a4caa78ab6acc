/* Has kernels' machine code proved in the background. A proof that is not in the cache is queued,
 * and a thread that lives as long as the queue runs the prover on it, as a hidden child process. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_PROOFS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_PROOFS_H

#include "core/kernels/proof.h"
#include "shim/frameworks/kernels/modules.h"
#include "shim/process/hash.h"

/* It is never freed. Read it under the lock. */
struct pending_proof {
    struct proof proof;
    bool is_done;
    UT_hash_handle hh;
    char name[];
};

/* Returns at once, with a proof that may not be done yet, or with NULL if there is no memory. Call
 * it without the lock. */
const struct pending_proof *proofs_request(const struct code *code, const char *name);

#endif
