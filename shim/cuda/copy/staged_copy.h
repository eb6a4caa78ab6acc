/* Staged copies: the way to submit those of the program's copies and memsets that cannot be passed
 * to the driver unchanged. transfer.c uses this module.
 *
 * The driver has two problems with memshim's pages. It may treat a page that is on the host as
 * ordinary host memory, and then it blocks the caller or copies on the CPU. And only its Peer
 * copies can reach mapped memory on another GPU that has not granted access. So a copy of such a
 * page is given to the driver in only one form: asynchronous, with device memory of the stream's
 * GPU on one side.
 *
 *     Transfer                                   Submitted as
 *     between device memory and anything         a driver copy (Peer for another GPU's pages)
 *     host page memset, host page to host page   the copy kernel
 *     the rest, such as host page to host        two driver copies, through a bounce buffer
 *
 * A transfer is first split into pieces wherever its pages change between device and host. In a
 * capture, the pages may have moved by the time that the graph is launched. So all the pages that
 * the stream's GPU may access then count as host pages, and only the copy kernel touches them.
 * Another GPU's pages that it may not access still need a Peer copy. */
#ifndef MEMSHIM_SHIM_CUDA_COPY_STAGED_COPY_H
#define MEMSHIM_SHIM_CUDA_COPY_STAGED_COPY_H

#include "shim/cuda/context/streams.h"
#include "shim/cuda/copy/box.h"

/* Where and how a transfer is submitted. The caller has started a submission, so the transfer's
 * pages cannot move. */
struct route {
    const struct stream *stream;
    bool is_captured;
    /* The program called a synchronous function, such as cuMemcpyDtoH. */
    bool is_synchronous;
};

/* Returns whether the transfer must be staged: it is well formed, and uses pages that are on the
 * host, are used by a capture, or belong to a GPU that has not granted access. The caller must hold
 * the lock. */
bool staged_copy_is_needed(const struct transfer *transfer, const struct route *route);
/* Submits the transfer as a staged copy, and returns the result for the program. This function
 * takes the lock itself. It blocks only where the program's own call would block on ordinary device
 * memory. */
CUresult staged_copy_submit(struct transfer transfer, const struct route *route);

#endif
