/* Whether TMA can reach a mapped page. The shim's probe and the doctor both ask. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_ACCESS_H
#define MEMSHIM_SHIM_CUDA_PROBE_ACCESS_H

#include "shim/lookup/driver.h"

/* Launches a TMA load of 16 bytes, and a TMA store of them, on the legacy stream. Both addresses
 * are multiples of 16. It may fault, which ruins the process. */
CUresult access_by_tma(uint64_t from, uint64_t to);

#endif
