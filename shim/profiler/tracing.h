/* Writes the trace file that MEMSHIM_TRACE names, which Perfetto can open.
 * core/profile/report/trace.h formats the events into a buffer, and this module appends the buffer
 * to the file. Each write ends with the closing brackets, which the next write overwrites. So the
 * file is valid JSON unless the job dies during a write. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_TRACING_H
#define MEMSHIM_SHIM_PROFILER_TRACING_H

#include "core/pager/pager.h"

/* Whether a trace was requested. tracing_start sets this, and it never changes afterwards. */
extern bool tracing_is_on;

/* Reads MEMSHIM_TRACE. Call this once, when CUDA starts. */
void tracing_start(void);
/* Call this before each launch. It samples memory use every few launches, and when a backward pass
 * begins or ends. The sample is timed on the GPU's clock, or on the host's clock if `stream` is
 * NULL. */
void tracing_mark(int device, void *stream);
/* Adds a timed span to the buffer, and flushes the buffer if it is nearly full. */
void tracing_add_span(int device, const struct timed_span *span, uint64_t start_ns,
                      uint64_t duration_ns);
/* Writes the buffered events to the file. Tracing stops if the write fails, or once the file has
 * reached its size limit. */
void tracing_flush(void);

#endif
