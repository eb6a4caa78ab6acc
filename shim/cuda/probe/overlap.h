/* The probe's trial of whether the virtual memory calls return while an unrelated kernel runs.
 * cuda.h allows them to wait for the GPU. A collective's kernel runs until its peers arrive, so on
 * such a driver a remap beside it could wait for another rank, which may be waiting for this one.
 */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_OVERLAP_H
#define MEMSHIM_SHIM_CUDA_PROBE_OVERLAP_H

#include "shim/cuda/frame_kind.h"

/* Creates, maps, unmaps and releases a device frame and a host frame beside a kernel that waits for
 * the host. Returns CUDA_ERROR_TIMEOUT if one of those calls waited for the kernel. */
CUresult overlap_try(const struct frame_kind *kind, int device);

#endif
