/* Decides the device limit, which is how much of each card's memory memshim uses, and the free and
 * total memory that are reported to the program (MEMSHIM_ADVERTISE). Every function needs the lock.
 *
 * The headroom is device memory that is left free for the driver. An automatic limit is the memory
 * that memshim holds plus the card's free memory, less the headroom. It is recomputed as the job
 * runs, so it follows what other programs take and release. It is never lowered below what a job
 * holds while that job fits. A job "overflows" when it needs more than the limit, so that some of
 * its pages are on the host. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_LIMITS_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_LIMITS_H

#include "shim/cuda/device/devices.h"

struct card_memory {
    uint64_t free_bytes, total_bytes;
};

/* Returns the initial limit for a card. For an automatic limit, `most_bytes` is the most that the
 * limit may grow to. A MEMSHIM_DEVICE_LIMIT that exceeds the card is replaced by the automatic
 * limit, with a warning. */
struct budget limits_first(struct card_memory card);
/* Records the device's limit, and what an automatic limit would be, for the report's advice. Call
 * it once the device has been set up. */
void limits_plan(int device, struct card_memory card);
/* Call this when the program allocates on the device. It adds the limits that limits_plan recorded
 * to the report's totals, so that a device without allocations does not count. Repeated calls add
 * nothing more. */
void limits_count_in(int device);
/* Recomputes an automatic limit from the card's free memory, and returns the new limit. This
 * function is `device_limit_bytes` of core/gpu.h. */
uint64_t limits_follow_card(int device, uint64_t wanted_bytes);
/* Call this when the driver has refused to allocate a frame. If the card is full because of other
 * programs, this function warns the user and returns true. */
bool limits_blame_neighbours(int device);

/* Returns the free and total memory to report to the program, given the driver's figures. */
struct card_memory limits_advertise(int device, struct card_memory card);
/* Takes the result of limits_advertise. If the job overflows, returns figures that are raised so
 * that a workspace of `size_bytes` seems to fit, as far as the limits allow. */
struct card_memory limits_advertise_workspace(int device, struct card_memory told,
                                              uint64_t size_bytes);
/* Returns the size of the largest tensor that could still be allocated without memshim, if the
 * framework emptied its cache. Returns UINT64_MAX if the job already overflows, or if the size
 * cannot be known. */
uint64_t limits_room_beside_tensors(int device);

#endif
