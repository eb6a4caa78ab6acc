/* MEMSHIM_TRACE's file. It is whole JSON after every write, so a job may end at any other time.
 * Every function needs the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_TRACING_H
#define MEMSHIM_SHIM_PROFILER_TRACING_H

#include "shim/cuda/streams.h"

void tracing_start(void);
/* Notes the memory before a launch, now and then. With no stream it goes by the host's clock. */
void tracing_mark(struct stream *stream);
void tracing_flush(void);

static inline bool tracing_is_on(void) {
    return process.pager.listeners.on_span != NULL;
}

#endif
