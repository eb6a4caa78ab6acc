/* CUDA streams: their lifetime, the legacy and per-thread default streams, and the implicit
 * ordering between the legacy stream and blocking streams. Entry points submit ops through this
 * header, and work/queue.h runs the ops. */
#ifndef SIMGPU_STREAM_H
#define SIMGPU_STREAM_H

#include "work/queue.h"

CUstream stream_create(CUcontext context, unsigned flags, int priority);
void stream_destroy_all(CUcontext context);
/* Returns the head of the list of all streams. A destroyed stream stays on the list at least until
 * its work is done. */
CUstream stream_first(void);

/* Converts a handle, which may be NULL, CU_STREAM_LEGACY or CU_STREAM_PER_THREAD, to a stream.
 * Fails if the stream has been destroyed. */
CUresult stream_resolve(CUstream handle, CUstream *stream);
/* Queues the waits that the legacy stream's implicit synchronization requires before new work on
 * `stream`. Fails if the legacy stream would depend on a capture. */
CUresult stream_order(CUstream stream);
/* Makes future work on `later` wait for the work already submitted to `earlier`. */
void stream_join(CUstream later, CUstream earlier);
/* Queues the op, or adds it to the graph if the stream is capturing. Takes ownership of the op even
 * on failure, and blocks while the queue is full. */
CUresult stream_submit(CUstream stream, struct op *op);
/* Waits for the stream's work. Returns the sticky fault, or an error if a capture forbids the
 * wait. */
CUresult stream_synchronize(CUstream stream);

#endif
