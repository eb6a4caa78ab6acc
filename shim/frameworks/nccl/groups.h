/* Gives NCCL's kernels a footprint, from the arguments of the NCCL calls that caused them. The
 * hooks on NCCL record the calls, and the hook on kernel launches (shim/hooks/launch.c) reads them.
 *
 * NCCL's kernels find their buffers through a queue in NCCL's own memory, so their parameters do
 * not show what they touch. A *group* holds the buffers of the calls between ncclGroupStart and
 * ncclGroupEnd, or of a single call outside such a pair. NCCL may fuse a group's calls or split
 * them, so the footprint of each of the group's kernels includes all the group's buffers.
 *
 * With a blocking communicator, the kernels are launched inside the program's call. With a
 * non-blocking communicator, one of NCCL's threads launches them later. The group then lasts until
 * ncclCommGetAsyncError reports that the communicator is no longer in progress, and the group's
 * kernels are recognised by their names and streams.
 *
 * A kernel that belongs to no group is unbounded (it may touch any page), like any other kernel
 * that is not vetted. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_NCCL_GROUPS_H
#define MEMSHIM_SHIM_FRAMEWORKS_NCCL_GROUPS_H

#include "shim/cuda/submit/submission.h"

/* One collective, send or receive. A range that this rank does not use is empty. */
struct nccl_call {
    const char *name;
    void *comm;
    CUstream stream;
    bool is_understood; /* `ranges` covers all the paged memory that the call touches */
    struct nccl_range {
        const void *start;
        uint64_t size_bytes;
    } ranges[3]; /* the send buffer, the receive buffer, and a PreMulSum operator's scalar */
};

/* Call the functions from here to groups_end without the lock.
 *
 * Notes that ncclGroupStart has succeeded on this thread. */
void groups_start(void);
/* Call this before the real NCCL call. It adds `call` to this thread's group, which is created if
 * there is none. `call` is NULL for ncclGroupEnd. */
void groups_enter(const struct nccl_call *call);
/* Call this after the real NCCL call, with its result. The outermost call ends the group, unless
 * the result is ncclInProgress. In that case the group is given a number, and lasts until
 * groups_end. */
void groups_leave(int result);
/* Returns the highest number that has been given to a group in progress. */
uint64_t groups_latest(void);
/* Ends the groups numbered up to `latest` that use the communicator. Call it when NCCL will launch
 * nothing more for those groups. */
void groups_end(const void *comm, uint64_t latest);

/* Notes that the process has a communicator on the device. Ranks in one process write directly into
 * each other's buffers, so once two devices have been noted, no collective is bounded. */
void groups_note_device(int device);
/* Notes that some library imports or looks up this name. A call that memshim does not hook could
 * add buffers to a group unseen. So once an unknown name has been noted, a call is bounded only if
 * it is outside any group and on a blocking communicator. */
void groups_note_symbol(const char *name);

/* Returns whether the symbol starts with "nccl", or with "pnccl" as NCCL's profiling aliases do. */
static inline bool groups_is_nccl_name(const char *name) {
    return strncmp(name + (name[0] == 'p'), "nccl", strlen("nccl")) == 0;
}

/* Everything below needs the lock.
 *
 * The number of groups that threads are building, or whose kernels may still be launched. */
extern unsigned groups_count;
/* Call this for each kernel launch while groups_count is not 0. The launch then does not count
 * toward the grace period of freed tensors. If the kernel belongs to a group, this function also
 * marks `work` as a collective, and decides whether it is bounded. */
void groups_describe_launch(struct work *work);
/* Adds the buffers of every group that a collective's launch on `stream` may belong to. */
void groups_add_footprint(const struct stream *stream, struct footprint *footprint);

#endif
