/* Kernel launches, and the three ways in which one is run. */
#ifndef SIMGPU_LAUNCH_H
#define SIMGPU_LAUNCH_H

#include "kernels/module.h"
#include "memory/tensors.h"
#include "work/engine.h"
#include "work/queue.h"

enum effect {
    EFFECT_READS, /* or does not use the bytes at all */
    EFFECT_MAY_WRITE,
    EFFECT_REPLACES, /* a product writes all of the bytes, and reads none */
};

/* Bytes that a kernel names, and the tensor that held them at its launch, if any. */
struct use {
    struct tensor *tensor;
    uint64_t start, end;
    unsigned link_crossings; /* how often they would cross PCIe; 0 if they are only checked */
    enum effect effect;
};

struct uses {
    struct use *items;
    size_t count;
};

enum { MOST_THREADS = 1024 };

struct shape {
    unsigned grid[3], block[3];
};

CUresult launch_create_op(struct op **created, CUfunction function, struct shape shape,
                          void **parameters, void **extra);

/* Touches the range, and adds its bytes to the cost unless `crossings` is 0. */
void launch_charge(struct toucher *toucher, uint64_t address, uint64_t end, unsigned crossings,
                   enum direction direction, struct kernel_cost *cost);

/* Takes over the reference to the tensor. */
void uses_add(struct uses *uses, struct use use);

void foreign_find_uses(struct uses *uses, const struct layout *layout, const char *arguments,
                       const unsigned grid[3]);

/* Those of an attention kernel of PyTorch's, and 0 for any other. */
double attention_flops(const struct layout *layout, const char *arguments, const unsigned grid[3]);

void gemm_find_uses(struct uses *uses, const void *arguments);
double gemm_flops(const void *arguments);
/* Only a small product is really multiplied. */
bool gemm_is_small(const void *arguments);
void gemm_run(struct simgpu_run *run, const void *arguments);

#endif
