/* Hooks on work that is always *unbounded*: memshim assumes that the work may touch any page, and
 * moves no page while the work is outstanding. Some of this work may wait for something outside the
 * GPU, as host functions and semaphore waits do. For the rest, finding the memory that the work
 * touches is not worth the effort. */
#include "shim/cuda/submit/submission.h"

#define UNBOUNDED_HOOKS(symbol, parameters, arguments) \
    HOOK_BOTH_FORMS(                                   \
        symbol, _ptsz, parameters,                     \
        SUBMIT_UNBOUNDED(stream_or_default(stream, per_thread), #symbol, real arguments))
#define VALUE_HOOKS(symbol, type)                                                               \
    UNBOUNDED_HOOKS(symbol, (CUstream stream, CUdeviceptr address, type value, unsigned flags), \
                    (stream, address, value, flags))                                            \
    UNBOUNDED_HOOKS(symbol##_v2,                                                                \
                    (CUstream stream, CUdeviceptr address, type value, unsigned flags),         \
                    (stream, address, value, flags))

VALUE_HOOKS(cuStreamWaitValue32, cuuint32_t)
VALUE_HOOKS(cuStreamWaitValue64, cuuint64_t)
VALUE_HOOKS(cuStreamWriteValue32, cuuint32_t)
VALUE_HOOKS(cuStreamWriteValue64, cuuint64_t)
UNBOUNDED_HOOKS(cuStreamBatchMemOp,
                (CUstream stream, unsigned count, CUstreamBatchMemOpParams *operations,
                 unsigned flags),
                (stream, count, operations, flags))
UNBOUNDED_HOOKS(cuStreamBatchMemOp_v2,
                (CUstream stream, unsigned count, CUstreamBatchMemOpParams *operations,
                 unsigned flags),
                (stream, count, operations, flags))
UNBOUNDED_HOOKS(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *argument),
                (stream, function, argument))
UNBOUNDED_HOOKS(cuStreamAddCallback,
                (CUstream stream, CUstreamCallback callback, void *argument, unsigned flags),
                (stream, callback, argument, flags))
UNBOUNDED_HOOKS(cuMemBatchDecompressAsync,
                (CUmemDecompressParams * jobs, size_t count, unsigned flags, size_t *failed,
                 CUstream stream),
                (jobs, count, flags, failed, stream))
UNBOUNDED_HOOKS(cuWaitExternalSemaphoresAsync,
                (const CUexternalSemaphore *semaphores,
                 const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *waits, unsigned count, CUstream stream),
                (semaphores, waits, count, stream))

/* Whether the program has opened another process's event. A wait for an event of this process
 * depends only on work that memshim already tracks. A wait for another process's event may depend
 * on anything, so once this flag is set, every cuStreamWaitEvent is unbounded. */
static bool has_foreign_events;

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
    __atomic_store_n(&has_foreign_events, true, __ATOMIC_RELAXED);
    return REAL(cuIpcOpenEventHandle)(event, handle);
}

HOOK_BOTH_FORMS(cuStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags),
                __atomic_load_n(&has_foreign_events, __ATOMIC_RELAXED)
                    ? SUBMIT_UNBOUNDED(stream_or_default(stream, per_thread), "cuStreamWaitEvent",
                                       real(stream, event, flags))
                    : real(stream, event, flags))

CUresult cuLaunch(CUfunction function) {
    return SUBMIT_UNBOUNDED(CU_STREAM_LEGACY, __func__, REAL(cuLaunch)(function));
}

CUresult cuLaunchGrid(CUfunction function, int width, int height) {
    return SUBMIT_UNBOUNDED(CU_STREAM_LEGACY, __func__,
                            REAL(cuLaunchGrid)(function, width, height));
}

CUresult cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream) {
    return SUBMIT_UNBOUNDED(stream_or_default(stream, false), __func__,
                            REAL(cuLaunchGridAsync)(function, width, height, stream));
}

/* Starts an unbounded submission on each launch's stream, recursively, and makes the driver's call
 * inside all of them. `opened` is the number of submissions that have been started. */
static CUresult launch_on_all(CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags,
                              unsigned opened) {
    if (launches == NULL || opened == count || count > MAX_DEVICES) {
        return REAL(cuLaunchCooperativeKernelMultiDevice)(launches, count, flags);
    }
    return SUBMIT_UNBOUNDED(stream_or_default(launches[opened].hStream, false),
                            "cuLaunchCooperativeKernelMultiDevice",
                            launch_on_all(launches, count, flags, opened + 1));
}

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned count,
                                              unsigned flags) {
    return launch_on_all(launches, count, flags, 0);
}
