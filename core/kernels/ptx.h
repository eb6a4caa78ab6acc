/* Proves from a kernel's PTX that the kernel is bounded: it reaches global memory only through its
 * pointer parameters, and never polls memory to wait for the host or another kernel. Pages that a
 * bounded kernel is not given can move while the kernel runs.
 *
 * shim/frameworks uses this for Triton's kernels, whose PTX marks the pointer parameters with
 * `.ptr`. Code that the analysis does not understand makes the kernel unbounded. */
#ifndef MEMSHIM_CORE_KERNELS_PTX_H
#define MEMSHIM_CORE_KERNELS_PTX_H

#include "core/kernels/elf.h"
#include "core/kernels/verdict.h"

#define LARGEST_PTX_BYTES (2 * MIB)

/* Returns the PTX that is embedded in a cubin with line information, or a null range. */
struct bytes ptx_of_cubin(struct bytes cubin);
/* These two functions together show whether Inductor, the compiler behind torch.compile, generated
 * a kernel. In such a kernel, a loaded value that is added to a pointer is an index that stays
 * within its tensor, so REACH_INDEXED is safe. */
bool ptx_has_inductors_source(struct bytes cubin);
bool ptx_has_inductors_name(const char *kernel);

/* Analyses the entry point named `kernel` in a module's PTX. Text of more than LARGEST_PTX_BYTES is
 * not read, and gives REACH_UNBOUNDED. */
struct verdict ptx_judge(struct bytes text, const char *kernel);

#endif
