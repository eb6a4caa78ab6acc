/* What NCCL's kernels may touch, from the calls that asked for them.
 *
 * The kernels find their buffers through a queue in NCCL's own memory, so their parameters say
 * nothing. A *group* holds the buffers of the calls between ncclGroupStart and ncclGroupEnd, or of
 * one call outside those. NCCL may fuse a group's calls or split them, so each of its kernels
 * claims all its buffers.
 *
 * With a blocking communicator the kernels are launched inside the program's call. With a
 * non-blocking one a thread of NCCL's launches them later. That group then lasts until
 * ncclCommGetAsyncError says that it is no longer in progress, and its kernels are known by their
 * names and streams.
 *
 * A kernel that belongs to no group is unbounded, like any other that is not vetted. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_NCCL_GROUPS_H
#define MEMSHIM_SHIM_FRAMEWORKS_NCCL_GROUPS_H

#include "shim/cuda/submit/submission.h"

/* One collective, send or receive. A range that this rank does not use is empty. */
struct nccl_call {
    const char *name;
    void *comm;
    CUstream stream;
    bool is_understood; /* the ranges are all that it touches */
    struct nccl_range {
        const void *start;
        uint64_t size_bytes;
    } ranges[3];
};

/* These take the lock themselves. Each `enter` goes before the real call and each `leave` after it,
 * with its result. The call is NULL for ncclGroupEnd. */
void groups_start(void);
void groups_enter(const struct nccl_call *call);
void groups_leave(int result);
/* Returns the highest number that has been given to a group in progress. */
uint64_t groups_latest(void);
/* Ends the groups numbered up to `latest` that use the communicator. NCCL will launch nothing more
 * for those groups. */
void groups_end(const void *comm, uint64_t latest);

/* The process has a communicator on the device. Ranks in one process write straight into each
 * other's buffers, so once there are two such devices no collective is bounded. */
void groups_note_device(int device);
/* Notes that some library imports or looks up this name. A call that memshim does not hook could
 * add buffers to a group unseen. So once an unknown name has been noted, a call is bounded only if
 * it is outside any group and on a blocking communicator. */
void groups_note_symbol(const char *name);

static inline bool groups_is_nccl_name(const char *name) {
    return strncmp(name + (name[0] == 'p'), "nccl", strlen("nccl")) == 0;
}

/* Everything below needs the lock. This counts the groups that threads are building, or whose
 * kernels may still be launched. */
extern unsigned groups_count;
/* Call it for each kernel while there is a group. If the kernel belongs to one, it is marked in
 * `work` as a collective, and as bounded or not. */
void groups_describe_launch(struct work *work);
void groups_add_footprint(const struct stream *stream, struct footprint *footprint);

#endif
