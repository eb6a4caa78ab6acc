/* Finds and runs the prover (tools/prover), the program that analyses kernels' machine code with
 * nvdisasm. proofs.c is the user. One run of the prover takes one image and the names of some of
 * its kernels, and returns the verdicts through shared memory. Call these functions without the
 * lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_PROVER_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_PROVER_H

#include "core/kernels/elf.h"
#include "core/kernels/proof.h"

#include <limits.h>

enum { PROVER_MOST_KERNELS = 32 };

struct prover {
    char path[PATH_MAX], disassembler[PATH_MAX];
    char cache[PATH_MAX]; /* the folder of cached proofs; empty if there is none */
    uint64_t version;     /* a hash of the prover's executable */
    int architecture;     /* the visible GPUs' compute capability, such as 89; 0 if they differ */
    const char *obstacle; /* why the prover cannot run, worded as a verdict's reason; or NULL */
};

struct prover_job {
    struct bytes image;
    size_t count;
    struct prover_kernel {
        const char *key, *name; /* the proof's key in the cache, and the kernel's name */
    } kernels[PROVER_MOST_KERNELS];
};

struct prover_run {
    struct hidden_child *child; /* NULL if the prover could not be started */
    void *results;              /* the shared mapping that the prover writes to, or MAP_FAILED */
};

/* Returns where the prover and its disassembler are. Only the first call searches for them. */
const struct prover *prover_find(void);
/* Starts the prover on a job, without waiting. The prover keeps running if this process ends. */
struct prover_run prover_start(const struct prover_job *job);
/* Waits for the prover to end, and copies its results in the order of the job's kernels. A result
 * that the prover did not produce has an empty key. */
void prover_finish(struct prover_run run, struct proof results[PROVER_MOST_KERNELS]);

#endif
