/* The probe's trial of whether the virtual memory calls return while an unrelated kernel runs.
 * cuda.h allows these calls to wait for the GPU. A collective's kernel runs until its peers arrive.
 * So on a driver where the calls do wait, a remap during a collective could wait for another rank
 * that is itself waiting for this rank, which is a deadlock. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_OVERLAP_H
#define MEMSHIM_SHIM_CUDA_PROBE_OVERLAP_H

#include "shim/cuda/probe/frame_kind.h"

/* Creates, maps, unmaps and releases a device frame and a host frame, while a kernel spins until
 * the host lets it end. Returns CUDA_ERROR_TIMEOUT if one of those calls waited for the kernel. */
CUresult overlap_try(const struct frame_kind *kind, int device);

#endif
