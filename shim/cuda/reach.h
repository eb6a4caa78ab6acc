/* Whether the device can reach a mapped page. The shim's probe and the doctor both ask. */
#ifndef MEMSHIM_SHIM_CUDA_REACH_H
#define MEMSHIM_SHIM_CUDA_REACH_H

#include "core/base.h"

/* With a memset and a copy. It leaves the pattern that the next looks for. */
bool reach_by_copy(uint64_t page);
bool reach_by_tma(int device, uint64_t page);

#endif
