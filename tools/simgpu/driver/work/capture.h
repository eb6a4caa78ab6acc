/* Stream capture, and the calls that it forbids. Each check ruins the captures it concerns. */
#ifndef SIMGPU_CAPTURE_H
#define SIMGPU_CAPTURE_H

#include "work/queue.h"

bool capture_any_open(void);
/* Zero if the stream is not capturing. */
uint64_t capture_id(CUstream stream);
CUresult capture_add(CUstream stream, struct op *op);
/* `stream` waits for an event that `source` recorded in capture `id`. */
CUresult capture_join(CUstream stream, uint64_t id, CUstream source);
/* The stream is being destroyed. A capture that began on it ends, with no graph. */
void capture_abandon(CUstream stream);
/* Returns `error`. */
CUresult capture_ruin(uint64_t id, CUresult error);

CUresult capture_check_unsafe_call(void);
CUresult capture_check_stream_wait(CUstream stream);
CUresult capture_check_context_wait(CUcontext context);
CUresult capture_check_legacy_use(CUcontext context, bool ruins);

#endif
