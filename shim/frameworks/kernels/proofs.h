/* Proves in the background, from a kernel's machine code, that the kernel reaches memory only
 * through its parameters. kernels.c requests a proof, treats the kernel as unbounded meanwhile, and
 * checks for the result at later launches.
 *
 * A proof that is not in the cache on disk is queued. A worker thread, which exits when the queue
 * is empty, runs the prover (prover.h) on the queued kernels, as a child process that is hidden
 * from the program (shim/process/hidden_child.h). */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_PROOFS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_PROOFS_H

#include "core/kernels/proof.h"
#include "shim/frameworks/kernels/modules.h"
#include "shim/process/hash.h"

/* A requested proof. The record is never freed. Read it under the lock. */
struct pending_proof {
    struct proof proof;
    bool is_done; /* `proof` holds the verdict, which may be that the prover could not run */
    UT_hash_handle hh;
    char name[]; /* the kernel's name */
};

/* Requests a proof for the kernel `name` in `code`, without waiting for the prover. Returns a proof
 * that may not be done yet, or NULL if there is no memory. Call it without the lock. */
const struct pending_proof *proofs_request(const struct code *code, const char *name);

#endif
