/* Kernel launches. A launch becomes an op (work/queue.h) that holds a copy of the arguments and a
 * list of "uses", which are the memory ranges that the kernel accesses. When the op runs, the uses
 * are checked for unmapped pages and lost data, and the kernel is timed. How much is really
 * computed depends on the kernel's function_kind (kernels/module.h).
 *
 * This header also declares the functions of foreign.c, attention.c and gemm.c, which work out the
 * uses and FLOPs of each kind of kernel. */
#ifndef SIMGPU_LAUNCH_H
#define SIMGPU_LAUNCH_H

#include "kernels/module.h"
#include "memory/tensors.h"
#include "work/engine.h"
#include "work/queue.h"

enum effect {
    EFFECT_READS, /* the kernel reads the bytes, or does not access them at all */
    EFFECT_MAY_WRITE,
    EFFECT_REPLACES, /* the kernel writes all of the bytes, and reads none */
};

/* A range that a kernel refers to, and the tensor that held the range at the launch, or NULL. */
struct use {
    struct tensor *tensor;
    uint64_t start, end;
    /* How many times the bytes cross PCIe if they are on the host. With 0, the access is checked
     * but costs no time. */
    unsigned link_crossings;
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

/* Validates a launch, loads the kernel if necessary, and creates the launch's op. `parameters` and
 * `extra` are as in cuLaunchKernel. */
CUresult launch_create_op(struct op **created, CUfunction function, struct shape shape,
                          void **parameters, void **extra);

/* Checks that the work may access [address, end). Unless `crossings` is 0, also adds the bytes to
 * `cost`, where bytes on the host count `crossings` times in `direction`. */
void launch_charge(struct toucher *toucher, uint64_t address, uint64_t end, unsigned crossings,
                   enum direction direction, struct kernel_cost *cost);

/* Appends a use. The list takes over the caller's reference to the use's tensor. */
void uses_add(struct uses *uses, struct use use);

/* Appends the uses that can be inferred from a kernel's name and parameters. */
void foreign_find_uses(struct uses *uses, const struct layout *layout, const char *arguments,
                       const unsigned grid[3]);

/* Returns the FLOPs of one of PyTorch's attention kernels, or 0 for any other kernel. */
double attention_flops(const struct layout *layout, const char *arguments, const unsigned grid[3]);

/* Appends a matmul's uses. In the gemm_ functions, `arguments` points to a struct simgpu_gemm. */
void gemm_find_uses(struct uses *uses, const void *arguments);
double gemm_flops(const void *arguments);
/* Returns whether the matmul is small enough to compute on the CPU. */
bool gemm_is_small(const void *arguments);
/* Computes the matmul and stores the result. */
void gemm_run(struct simgpu_run *run, const void *arguments);

#endif
