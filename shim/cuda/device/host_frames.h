/* Creates host frames, the pinned host memory that is mapped under offloaded pages, and decides how
 * much of that memory the process may hold (the host limit). Every function needs the lock.
 *
 * cuMemCreate takes a frame only from the NUMA node that it is given, and the memory is not charged
 * to any cgroup. So this module tries each "place" (a NUMA node, or the driver's own choice) in
 * turn, and enforces the cgroup's memory limit itself. */
#ifndef MEMSHIM_SHIM_CUDA_DEVICE_HOST_FRAMES_H
#define MEMSHIM_SHIM_CUDA_DEVICE_HOST_FRAMES_H

#include "shim/cuda/device/devices.h"

/* Sets the host limit when CUDA starts. Warns if MEMSHIM_HOST_LIMIT had to be lowered to the
 * cgroup's limit, or is above the default. */
void host_frames_start(void);
/* Sets the host limit again when the first managed device is set up. An automatic limit then counts
 * only the NUMA nodes that the probe found usable. `card_bytes` is the device's total memory. */
void host_frames_settle(uint64_t card_bytes);
/* Computes the host limit from the options, the machine's present RAM and the cgroup's limit. */
uint64_t host_frames_limit_bytes(void);

/* The ranks on a machine share one allowance of host memory, and each claims a part of it
 * (shim/process/ledger.h). This function raises this rank's total claim to `size_bytes`. Returns
 * false if the other ranks leave too little. */
bool host_frames_claim(uint64_t size_bytes);
/* Returns whether the latest claim failed because the other ranks left too little. */
bool host_frames_are_other_ranks(void);
/* Call this after each attempt at an allocation, with `*since_ns` set to 0 before the first. If the
 * allocation `is_short` because of other ranks, this function asks those ranks to unpin what they
 * can, pauses, and returns true for as long as another attempt may succeed. */
bool host_frames_await_ranks_unlocking(uint64_t *since_ns, bool is_short);
/* Gives up the part of this rank's claim that it does not use, and unpins unused memory if another
 * rank is short. Call it once a second, with the size of the handles that PyTorch has created and
 * not yet mapped. */
void host_frames_share(uint64_t unmapped_bytes);
/* Returns this rank's equal share of an automatic limit. A limit that the user set is returned
 * unchanged. */
uint64_t host_frames_equal_part(uint64_t limit_bytes);

/* Creates a host frame. The device's places are tried in turn, starting with `host_place`, which
 * gave the last frame. Returns the last error if none has room, or CUDA_ERROR_OUT_OF_MEMORY if the
 * frame would exceed the cgroup's limit. */
CUresult host_frames_create(struct device *device, uint64_t size_bytes,
                            struct frame_handle *handle);
/* Call this when a host frame is released. A place that was full may have room again, so the next
 * search starts from the best place. */
void host_frames_retry_places(void);

#endif
