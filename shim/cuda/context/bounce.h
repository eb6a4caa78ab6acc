/* Bounce buffers: small buffers of ordinary device memory (cuMemAlloc) for staged copies. When the
 * driver cannot safely copy directly between two sides, shim/cuda/copy/staged_copy.c copies into a
 * bounce buffer and then out of it. Every function needs the lock.
 *
 * A buffer is reused by the stream that used it last, or by any stream of the context once the work
 * that used the buffer is done. So reuse never makes one stream wait for another. A buffer that a
 * captured graph uses belongs to that graph until the graph is destroyed. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_BOUNCE_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_BOUNCE_H

#include "shim/cuda/context/streams.h"

#define BOUNCE_BYTES MIB

struct bounce {
    struct bounce *next;
    const struct context *context; /* NULL once the context is destroyed */
    uint64_t address, size_bytes;
    const struct stream *stream; /* the stream that used the buffer last */
    uint64_t seq;                /* work up to this sequence number may use the buffer */
    /* A staged copy that is being submitted, or a graph, has the buffer. */
    bool is_taken;
};

/* Allocates one buffer in advance, so that the program can still read its own data when the card is
 * full. The context must be current. */
void bounce_prepare(const struct context *context);
/* Finds or allocates a buffer for the stream, whose context must be current. Normally the buffer
 * has BOUNCE_BYTES, and the caller returns it with bounce_give. If `is_captured`, the buffer has at
 * least `size_bytes` or BOUNCE_BYTES, whichever is less, and belongs to the graph: the caller must
 * not return it. */
CUresult bounce_take(struct bounce **bounce, const struct stream *stream, uint64_t size_bytes,
                     bool is_captured);
/* Makes the buffer available for reuse. Call it after submitting the copies that use the buffer. */
void bounce_give(struct bounce *bounce);
/* Drops the buffers of a context that has been destroyed. */
void bounce_forget_context(const struct context *context);

#endif
