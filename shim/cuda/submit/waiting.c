#include "shim/cuda/submit/waiting.h"
#include "shim/cuda/context/streams.h"
#include "shim/cuda/context/thread.h"
#include "shim/cuda/device/pools.h"
#include "shim/profiler/board.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/phase_marks.h"

static bool stream_is_pending(void *stream) {
    return REAL(cuStreamQuery)(stream) == CUDA_ERROR_NOT_READY;
}

static bool event_is_pending(void *event) {
    return REAL(cuEventQuery)(event) == CUDA_ERROR_NOT_READY;
}

/* Records a timing event before the wait, so that the profiler can time the current phase of
 * training up to here (shim/profiler/phase_marks.h). */
static void mark_phase_unlocking(CUstream handle) {
    struct stream *stream = phase_marks_are_behind() ? streams_take_unlocking(handle) : NULL;
    if (stream != NULL) {
        phase_marks_wait(stream);
    }
    streams_release(stream);
}

/* Does nothing inside one of this thread's own submissions, as in a profiler's callback. The pager
 * counts that submission's work as unfinished until the submission ends, so it would wait in
 * vain. */
static void drive(bool (*is_pending)(void *thing), void *thing, CUstream marked) {
    if (process_manages() && thread.submissions == 0) {
        process_lock();
        mark_phase_unlocking(marked);
        pager_drive_unlocking(process.pager, is_pending, thing);
        process_unlock();
    }
}

void waiting_drive_until_stream(CUstream stream) {
    drive(stream_is_pending, stream, stream);
}

void waiting_drive_until_event(CUevent event) {
    drive(event_is_pending, event, CU_STREAM_LEGACY);
}

void waiting_drive_until_idle(void) {
    drive(NULL, NULL, CU_STREAM_LEGACY);
}

void waiting_drive_once(void) {
    if (process_manages()) {
        process_lock();
        pager_drive(process.pager);
        process_unlock();
    }
}

CUresult waiting_done(CUresult result) {
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        if (!pools_keep_memory()) {
            pager_forget_pool_frees(process.pager);
        }
        pager_waited(process.pager);
        process_unlock();
    }
    if (process_mode() != MODE_OFF) {
        exit_refresh_report();
        board_refresh();
    }
    return result;
}
