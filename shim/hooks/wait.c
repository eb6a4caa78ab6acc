/* Hooks on the program's waits and polls. No background thread drives page moves, so these hooks
 * keep the moves going while the program is waiting and not launching
 * (shim/cuda/submit/waiting.h). */
#include "shim/cuda/submit/submission.h"
#include "shim/cuda/submit/waiting.h"

HOOK_BOTH_FORMS(cuStreamSynchronize, _ptsz, (CUstream stream),
                (waiting_drive_until_stream(stream_or_default(stream, per_thread)),
                 waiting_done(real(stream))))

HOOK_BOTH_FORMS(cuStreamQuery, _ptsz, (CUstream stream), (waiting_drive_once(), real(stream)))

CUresult cuEventSynchronize(CUevent event) {
    if (event != NULL) {
        waiting_drive_until_event(event);
    }
    return waiting_done(REAL(cuEventSynchronize)(event));
}

CUresult cuEventQuery(CUevent event) {
    waiting_drive_once();
    return REAL(cuEventQuery)(event);
}

CUresult cuCtxSynchronize(void) {
    waiting_drive_until_idle();
    return waiting_done(REAL(cuCtxSynchronize)());
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
    waiting_drive_until_idle();
    return waiting_done(REAL(cuCtxSynchronize_v2)(context));
}
