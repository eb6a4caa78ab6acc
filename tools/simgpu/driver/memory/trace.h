/* Writes a trace of tensor activity to the file that SIMGPU_TRACE names. tools/bench/bound.py reads
 * the trace to estimate the best speed that any pager could reach. The lines are:
 *
 *     new|free|use NUMBER BYTES   a tensor is allocated, freed, or used by the next work
 *     kernel NAME                 the preceding uses are those of this kernel
 *     exchange SENT RECEIVED      they are an NCCL kernel's, with these bytes on the link
 *     run                         ends the lines of one launch, copy or memset
 *     took NANOSECONDS            a kernel has run, with this compute time
 *
 * "took" is written when the kernel runs, and the other lines when the call is made. For work in a
 * graph, that call is the capture or the creation of the node, so a replay writes only "took"
 * lines. Without SIMGPU_TRACE these functions do nothing. */
#ifndef SIMGPU_TRACE_H
#define SIMGPU_TRACE_H

#include "memory/tensors.h"

/* Writes a "new", "free" or "use" line, as `what` says. Does nothing if `tensor` is NULL. */
void trace_tensor(const char *what, const struct tensor *tensor);
/* Writes "run", and flushes the file. */
void trace_run(void);
/* These two write the "kernel" and "took" lines. */
void trace_kernel(const char *name);
void trace_took(uint64_t duration_ns);
/* Writes the "exchange" line and then "run". */
void trace_exchange(uint64_t bytes_out, uint64_t bytes_in);

#endif
