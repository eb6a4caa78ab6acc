/* Proves from a kernel's PTX that it reaches global memory only through its pointer parameters,
 * which Triton marks as such. It also shows that the kernel does not wait for anyone else. */
#ifndef MEMSHIM_CORE_KERNELS_PTX_H
#define MEMSHIM_CORE_KERNELS_PTX_H

#include "core/kernels/elf.h"
#include "core/kernels/verdict.h"

#define LARGEST_PTX_BYTES (2 * MIB)

/* The PTX that a cubin with line information holds. */
struct bytes ptx_of_cubin(struct bytes cubin);
/* Whether Inductor wrote the kernel, so that what it loads and adds is an index, and in range. */
bool ptx_has_inductors_source(struct bytes cubin);
bool ptx_has_inductors_name(const char *kernel);

struct verdict ptx_judge(struct bytes text, const char *kernel);

#endif
