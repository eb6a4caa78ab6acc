/* Executes a small part of PTX: one kernel of integer arithmetic, predicates, loads and stores,
 * atomics and one-dimensional TMA. That is enough for copy kernels and for finding out whether a
 * page can be reached. Any other PTX is refused when it is loaded. */
#ifndef SIMGPU_PTX_H
#define SIMGPU_PTX_H

#include "kernels/launch.h"

struct ptx_kernel;

struct ptx_launch {
    struct shape shape;
    const char *arguments;
    const struct uses *named; /* the tensors that the arguments pointed into at the launch */
    struct simgpu_run *run;
    struct toucher *toucher;
    struct kernel_cost *cost;
};

bool ptx_is_text(const void *image);
/* Also adds the kernel's layout. */
CUresult ptx_read(struct ptx_kernel **kernel, struct layout **layouts, const char *text);
/* Both take NULL. */
struct ptx_kernel *ptx_retain(struct ptx_kernel *kernel);
void ptx_release(struct ptx_kernel *kernel);

void ptx_run(const struct ptx_kernel *kernel, const struct ptx_launch *launch);
/* Runs one block, by its number in the grid. */
void ptx_run_block(const struct ptx_kernel *kernel, const struct ptx_launch *launch,
                   uint64_t block);

#endif
