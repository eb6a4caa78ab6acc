/* Tries the digest kernel against the same computation on the CPU. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_DIGESTS_H
#define MEMSHIM_SHIM_CUDA_PROBE_DIGESTS_H

#include "shim/lookup/driver.h"

/* It overwrites the start of the page, and is for a process that ends soon after: it frees nothing.
 * Wrong digests give CUDA_ERROR_UNKNOWN. */
CUresult digests_try(CUdeviceptr page);

#endif
