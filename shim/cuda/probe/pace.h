/* Two measurements that the probe's child makes. The cost of a remap, relative to a copy over PCIe,
 * guides the choice of page size. The cost of a kernel's reading a host page in place, over PCIe,
 * feeds the estimate of what offloading cost. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_PACE_H
#define MEMSHIM_SHIM_CUDA_PROBE_PACE_H

#include "shim/cuda/probe/frame_kind.h"

/* Returns how many KiB can be copied over PCIe in the time that it takes to remap one frame from
 * `place`, or 0 on any failure. `host_page` is a mapped host page of `host_bytes`. */
uint32_t pace_remap_kib(const struct frame_place *place, int device, CUdeviceptr host_page,
                        uint64_t host_bytes);

/* Returns how many nanoseconds longer the copy kernel takes to read a MiB of the host page than a
 * MiB of device memory, or 0 on any failure. */
uint32_t pace_in_place_ns_per_mib(CUfunction kernel, CUdeviceptr host_page, uint64_t host_bytes);

#endif
