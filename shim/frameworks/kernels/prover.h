/* Finds and runs the prover, tools/prover. Call these without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_PROVER_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_PROVER_H

#include "core/kernels/elf.h"
#include "core/kernels/proof.h"

#include <limits.h>

enum { PROVER_MOST_KERNELS = 32 };

struct prover {
    char path[PATH_MAX], disassembler[PATH_MAX];
    char cache[PATH_MAX]; /* empty if there is none */
    uint64_t version;     /* a hash of its executable */
    int architecture;     /* of the visible GPUs, or 0 if they differ */
    const char *obstacle; /* why it cannot run, worded as a verdict's reason; or NULL */
};

struct prover_job {
    struct bytes image;
    size_t count;
    struct prover_kernel {
        const char *key, *name;
    } kernels[PROVER_MOST_KERNELS];
};

struct prover_run {
    struct hidden_child *child; /* NULL if it could not be started */
    void *results;
};

/* It looks only the first time. */
const struct prover *prover_find(void);
/* The prover goes on by itself if this process ends. */
struct prover_run prover_start(const struct prover_job *job);
/* Waits for it to end. A result that it did not give has an empty key. */
void prover_finish(struct prover_run run, struct proof results[PROVER_MOST_KERNELS]);

#endif
