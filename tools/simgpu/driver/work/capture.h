/* Stream capture, and the checks for calls that CUDA forbids during a capture.
 *
 * While a stream captures, work that is submitted to it is added to a graph and not queued. A
 * forbidden call fails and invalidates the capture, so that cuStreamEndCapture returns an error and
 * no graph. Each capture_check_ function returns CUDA_SUCCESS if the call is allowed. Otherwise it
 * invalidates the captures concerned and returns the call's error. */
#ifndef SIMGPU_CAPTURE_H
#define SIMGPU_CAPTURE_H

#include "work/queue.h"

/* Returns whether any stream in the process is capturing. */
bool capture_any_open(void);
/* Returns the id of the stream's capture, or 0 if the stream is not capturing. */
uint64_t capture_id(CUstream stream);
/* Adds the op to the graph that the stream is capturing, and takes ownership of the op. Fails if
 * the capture has been invalidated. */
CUresult capture_add(CUstream stream, struct op *op);
/* Makes `stream` part of capture `id`, because it waits for an event that `source` recorded in that
 * capture. Fails if the capture has ended, or if `stream` is in another capture. */
CUresult capture_join(CUstream stream, uint64_t id, CUstream source);
/* Called when the stream is destroyed. A capture that began on the stream ends with no graph. */
void capture_abandon(CUstream stream);
/* Invalidates capture `id` if it is still open, and returns `error`. */
CUresult capture_ruin(uint64_t id, CUresult error);

/* Checks a "potentially unsafe" call, such as cuMemAlloc, against the capture modes. */
CUresult capture_check_unsafe_call(void);
/* Checks a call that synchronizes or queries the stream. */
CUresult capture_check_stream_wait(CUstream stream);
/* Checks a call that waits for all of the context's work. */
CUresult capture_check_context_wait(CUcontext context);
/* Checks a use of the legacy stream, which is forbidden while a blocking stream of the context
 * captures. The capture is invalidated only if `ruins` is true. */
CUresult capture_check_legacy_use(CUcontext context, bool ruins);

#endif
