/* Measures a remap against a copy, and a kernel that reads a host page, in the probe's child. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_PACE_H
#define MEMSHIM_SHIM_CUDA_PROBE_PACE_H

#include "shim/cuda/probe/frame_kind.h"

/* The KiB that PCIe copies while a frame from this place is remapped, or 0 on any failure. The
 * host's page is mapped, and has this size. */
uint32_t pace_remap_kib(const struct frame_place *place, int device, CUdeviceptr host_page,
                        uint64_t host_bytes);

/* How many nanoseconds longer the copy kernel takes to read a MiB of the host page than a MiB of
 * device memory. Returns 0 on any failure. */
uint32_t pace_in_place_ns_per_mib(CUfunction kernel, CUdeviceptr host_page, uint64_t host_bytes);

#endif
