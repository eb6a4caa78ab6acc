/* With SIMGPU_TRACE set to a path, one line for each thing that happens to a tensor, in the
 * order of submission: "new", "free" or "use" with its number and size, then "run" after each
 * launch's or transfer's uses. A kernel has "kernel" and its name before that, and "took" and its
 * nanoseconds once it has run. One of NCCL's has "exchange" and the bytes that it sends and
 * receives over the link. The benchmark computes its bound from it. */
#ifndef SIMGPU_TRACE_H
#define SIMGPU_TRACE_H

#include "memory/tensors.h"

/* `what` is "new", "free" or "use". Does nothing for NULL. */
void trace_tensor(const char *what, const struct tensor *tensor);
void trace_run(void);
/* Before a kernel's run, and once it has run. */
void trace_kernel(const char *name);
void trace_took(uint64_t duration_ns);
/* Ends the uses of one of NCCL's kernels. */
void trace_exchange(uint64_t bytes_out, uint64_t bytes_in);

#endif
