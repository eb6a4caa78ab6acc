/* Another way for the copies and memsets that the driver cannot be given as they are.
 *
 * The driver may take a host page for host memory, and then blocks the caller or copies on the CPU.
 * And only its Peer copies reach mapped memory on a GPU that has granted no access. So it is asked
 * for just one kind of copy: an asynchronous one, with plain memory of the stream's GPU on one
 * side.
 *
 *     between device memory and anything      the driver, in its Peer form for another GPU's pages
 *     a memset, or host page to host page     the copy kernel
 *     the rest, such as host page to host     two such copies, through a bounce buffer
 *
 * A transfer is first cut where its pages change sides. Captured pages will have moved by the
 * replay, so there they count as host pages throughout, and only the kernel touches them. */
#ifndef MEMSHIM_SHIM_CUDA_COPY_STAGED_COPY_H
#define MEMSHIM_SHIM_CUDA_COPY_STAGED_COPY_H

#include "shim/cuda/context/streams.h"
#include "shim/cuda/copy/box.h"

/* Where the transfer is submitted. Its pages are being kept still. */
struct route {
    const struct stream *stream;
    bool is_captured;
    bool is_synchronous;
};

/* Needs the lock. */
bool staged_copy_is_needed(const struct transfer *transfer, const struct route *route);
/* Takes the lock itself. It blocks only where the program's own call would on device memory. */
CUresult staged_copy_submit(struct transfer transfer, const struct route *route);

#endif
