/* The probe's trial of the digest kernel (shim/cuda/kernels/digest_kernel.h). It runs the kernel on
 * known data, and compares the digests with those computed on the CPU. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_DIGESTS_H
#define MEMSHIM_SHIM_CUDA_PROBE_DIGESTS_H

#include "shim/lookup/driver.h"

/* Runs the trial on a mapped page, and overwrites the start of the page. Returns CUDA_ERROR_UNKNOWN
 * if a digest is wrong. This function frees nothing, so it is only for a process that exits soon
 * afterwards. */
CUresult digests_try(CUdeviceptr page);

#endif
