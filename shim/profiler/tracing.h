/* MEMSHIM_TRACE's file. It is whole JSON after every write, so a job may end at any other time.
 * Every function needs the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_TRACING_H
#define MEMSHIM_SHIM_PROFILER_TRACING_H

#include "core/pager/pager.h"

/* Settled when CUDA starts. */
extern bool tracing_is_on;

void tracing_start(void);
/* Notes the memory before a launch, now and then. With no stream it goes by the host's clock. */
void tracing_mark(int device, void *stream);
void tracing_add_span(int device, const struct timed_span *span, uint64_t start_ns,
                      uint64_t duration_ns);
void tracing_flush(void);

#endif
