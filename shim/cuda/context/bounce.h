/* Bounce buffers: small pieces of the driver's own device memory, through which a copy goes when
 * its two sides cannot be trusted to meet. Every function needs the lock.
 *
 * A buffer is reused by the stream that last had it, or once that stream's work is done, so it
 * never makes one stream wait for another. One that a graph uses lasts as long as that graph. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_BOUNCE_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_BOUNCE_H

#include "shim/cuda/context/streams.h"

#define BOUNCE_BYTES MIB

struct bounce {
    struct bounce *next;
    const struct context *context; /* NULL once that is destroyed */
    uint64_t address, size_bytes;
    const struct stream *stream; /* that had it last, */
    uint64_t seq;                /* and the work that it may be needed for */
    bool is_taken;
};

/* So that a full card does not keep the program from reading its own data. The context is current.
 */
void bounce_prepare(const struct context *context);
/* The stream's context is current. A captured stream's buffer has `size_bytes`, and is not given
 * back. */
CUresult bounce_take(struct bounce **bounce, const struct stream *stream, uint64_t size_bytes,
                     bool is_captured);
void bounce_give(struct bounce *bounce);
void bounce_forget_context(const struct context *context);

#endif
