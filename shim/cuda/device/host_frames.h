/* Where host frames come from, and how many there may be. Every function needs the lock.
 *
 * The driver takes a frame from the one NUMA node that is named, and charges it to no cgroup. So
 * the other places are tried in turn, and the cgroup's limit is kept here. */
#ifndef MEMSHIM_SHIM_CUDA_DEVICE_HOST_FRAMES_H
#define MEMSHIM_SHIM_CUDA_DEVICE_HOST_FRAMES_H

#include "shim/cuda/device/devices.h"

/* Sets the host's limit, and says if that is not what was asked for, or is unwise. */
void host_frames_start(void);
/* The first device to be managed narrows it to the places that can give frames. */
void host_frames_settle(uint64_t card_bytes);
uint64_t host_frames_limit_bytes(void);

/* The ranks on a machine share one allowance (shim/process/ledger.h). Raises this rank's total
 * claim to `size_bytes`, and returns false if the other ranks leave too little. */
bool host_frames_claim(uint64_t size_bytes);
/* Whether the latest claim failed because the other ranks left too little. */
bool host_frames_are_other_ranks(void);
/* Call this after each attempt at an allocation, with `*since_ns` set to 0 before the first. If the
 * allocation `is_short` because of other ranks, this function asks those ranks to unpin what they
 * can, pauses, and returns true for as long as another attempt may succeed. */
bool host_frames_await_ranks_unlocking(uint64_t *since_ns, bool is_short);
/* Gives up what this rank has claimed and does not use. Call it once a second, with the size of the
 * handles that PyTorch has created and not yet mapped. */
void host_frames_share(uint64_t unmapped_bytes);
/* This rank's equal share of an automatic limit. A limit that the user set is returned as is. */
uint64_t host_frames_equal_part(uint64_t limit_bytes);

CUresult host_frames_create(struct device *device, uint64_t size_bytes,
                            struct frame_handle *handle);
/* A frame has been released, so a place that was full may have room. */
void host_frames_retry_places(void);

#endif
