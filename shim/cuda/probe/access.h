/* Tests whether the Tensor Memory Accelerator (TMA) of Hopper and later GPUs can access a mapped
 * page. The start-up probe (probe.h) and `memshim doctor` both use this test on host pages. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_ACCESS_H
#define MEMSHIM_SHIM_CUDA_PROBE_ACCESS_H

#include "shim/lookup/driver.h"

/* Launches a kernel on the legacy stream that copies 16 bytes with a TMA load and a TMA store. Both
 * addresses must be multiples of 16. The kernel may fault, after which the process cannot use
 * CUDA. */
CUresult access_by_tma(uint64_t from, uint64_t to);

#endif
