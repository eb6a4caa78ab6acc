/* Where host frames come from, and how many there may be. Every function needs the lock.
 *
 * The driver takes a frame from the one NUMA node that is named, and charges it to no cgroup. So
 * the other places are tried in turn, and the cgroup's limit is kept here. */
#ifndef MEMSHIM_SHIM_CUDA_HOST_FRAMES_H
#define MEMSHIM_SHIM_CUDA_HOST_FRAMES_H

#include "shim/cuda/devices.h"

/* Sets the host's limit, and says if that is not what was asked for, or is unwise. */
void host_frames_start(void);
/* The first device to be managed narrows it to the places that can give frames. */
void host_frames_settle(uint64_t card_bytes);
uint64_t host_frames_limit_bytes(void);

CUresult host_frames_create(struct device *device, uint64_t size_bytes,
                            struct frame_handle *handle);
/* A frame has been released, so a place that was full may have room. */
void host_frames_retry_places(void);

#endif
