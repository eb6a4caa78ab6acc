/* Streams, the default streams' implicit ordering, and submission. */
#ifndef SIMGPU_STREAM_H
#define SIMGPU_STREAM_H

#include "work/queue.h"

CUstream stream_create(CUcontext context, unsigned flags, int priority);
void stream_destroy_all(CUcontext context);
/* Heads the list of streams. A destroyed one stays on it at least until its work is done. */
CUstream stream_first(void);

/* Turns a handle, which may be a default stream's, into a stream. */
CUresult stream_resolve(CUstream handle, CUstream *stream);
/* Adds the ordering that the legacy stream implies for new work. */
CUresult stream_order(CUstream stream);
/* What is submitted to `later` from now on waits for what `earlier` has. */
void stream_join(CUstream later, CUstream earlier);
/* Queues or captures the op, and owns it from here on. */
CUresult stream_submit(CUstream stream, struct op *op);
CUresult stream_synchronize(CUstream stream);

#endif
