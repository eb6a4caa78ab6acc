/* Kernel launches, and the three ways in which one is run. */
#ifndef SIMGPU_LAUNCH_H
#define SIMGPU_LAUNCH_H

#include "kernels/module.h"
#include "memory/tensors.h"
#include "work/engine.h"
#include "work/queue.h"

/* Bytes that a kernel really uses, and the tensor that held them at its launch, if any. */
struct use {
    struct tensor *tensor;
    uint64_t start, end;
    unsigned link_crossings; /* how often it reads them, where they are on the host */
};

struct uses {
    struct use *items;
    size_t count;
};

CUresult launch_create_op(struct op **created, CUfunction function, const unsigned grid[3],
                          void **parameters, void **extra);

/* Takes over the reference to the tensor. */
void uses_add(struct uses *uses, struct use use);

void foreign_find_uses(struct uses *uses, const struct layout *layout, const char *arguments,
                       const unsigned grid[3]);

void gemm_find_uses(struct uses *uses, const void *arguments);
/* Multiplies if the product is small. Returns its FLOPs either way. */
double gemm_run(struct simgpu_run *run, const void *arguments);

#endif
