/* How much of each card memshim uses, and what the program is told. Every function needs the lock.
 *
 * An automatic limit is what memshim holds and what is free, less the headroom. It is worked out
 * again as the job runs, so it follows other programs. It never takes memory from a job that fits.
 */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_LIMITS_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_LIMITS_H

#include "shim/cuda/device/devices.h"

struct card_memory {
    uint64_t free_bytes, total_bytes;
};

/* The limit to begin with, and for an automatic one the most that it may grow to. */
struct budget limits_first(struct card_memory card);
/* Sets what the report plans with, once the device has been met. */
void limits_plan(int device, struct card_memory card);
/* The program allocates on it, so its limit joins the one that the report plans with. */
void limits_count_in(int device);
/* For the pager's table. */
uint64_t limits_follow_card(int device, uint64_t wanted_bytes);
/* The driver refused a frame. False unless other programs are the cause, which it then says. */
bool limits_blame_neighbours(int device);

/* The figures that the program is told, given the driver's. */
struct card_memory limits_advertise(int device, struct card_memory card);
/* Changes those figures for a job that overflows, so that a workspace of this size seems to fit. */
struct card_memory limits_advertise_workspace(int device, struct card_memory told,
                                              uint64_t size_bytes);
/* The most that one more tensor could take without memshim, if the framework emptied its cache.
 * UINT64_MAX if the job overflows anyway, or if that cannot be known. */
uint64_t limits_room_beside_tensors(int device);

#endif
