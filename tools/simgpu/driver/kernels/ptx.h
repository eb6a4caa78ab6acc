/* An interpreter for a small subset of PTX. It accepts a module with one kernel that uses integer
 * arithmetic, predicates, loads, stores, atomics and one-dimensional TMA. That is enough for
 * memshim's own kernels, which copy and digest memory and test whether a page can be accessed.
 * Other instructions are refused when the module is loaded. A branch that only some threads of a
 * block take faults when it runs. */
#ifndef SIMGPU_PTX_H
#define SIMGPU_PTX_H

#include "kernels/launch.h"

struct ptx_kernel;

struct ptx_launch {
    struct shape shape;
    const char *arguments;
    const struct uses *named; /* the tensors that the arguments pointed into at the launch */
    struct simgpu_run *run;   /* translates addresses (simgpu_kernel.h) */
    struct toucher *toucher;
    struct kernel_cost *cost; /* receives the bytes that the kernel accesses */
};

/* Returns whether a module image is PTX, which simgpu recognises by a leading ".version". */
bool ptx_is_text(const void *image);
/* Parses the text into a kernel with one reference, and adds the kernel's layout to `layouts`.
 * Returns CUDA_ERROR_INVALID_PTX if the text is outside the subset or targets a newer card. */
CUresult ptx_read(struct ptx_kernel **kernel, struct layout **layouts, const char *text);
/* ptx_retain returns its argument. Both functions accept NULL. */
struct ptx_kernel *ptx_retain(struct ptx_kernel *kernel);
void ptx_release(struct ptx_kernel *kernel);

/* Runs the launch's grid. With SIMGPU_DATA=0, a large launch runs only its first and last blocks,
 * to find the memory that it accesses, and writes made-up zeros in place of its results. */
void ptx_run(const struct ptx_kernel *kernel, const struct ptx_launch *launch);
/* Runs one block, given by its linear index in the grid. */
void ptx_run_block(const struct ptx_kernel *kernel, const struct ptx_launch *launch,
                   uint64_t block);

#endif
