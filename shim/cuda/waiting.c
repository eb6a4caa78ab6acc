#include "shim/cuda/waiting.h"
#include "shim/cuda/thread.h"
#include "shim/process/process.h"
#include "shim/profiler/exit.h"

/* With neither a stream nor an event, it waits for all the work submitted so far. That
 * cannot be seen to end from inside one of this thread's own submissions. */
static void drive(CUstream stream, CUevent event) {
    if (!process_manages() || thread.submissions > 0) {
        return;
    }
    struct pager *pager = &process.pager;
    struct wait wait = {.changed = true};
    process_lock();
    uint64_t seq = pager->timeline.seq;
    while ((!wait.changed || pager_drive(pager)) && pager->timeline.captures == 0) {
        bool pending = stream != NULL  ? REAL(cuStreamQuery)(stream) == CUDA_ERROR_NOT_READY
                       : event != NULL ? REAL(cuEventQuery)(event) == CUDA_ERROR_NOT_READY
                                       : pager->timeline.done_seq < seq;
        if (!pending || !pager_wait(pager, &wait)) {
            break;
        }
    }
    process_unlock();
}

void waiting_drive_until_stream(CUstream stream) {
    drive(stream, NULL);
}

void waiting_drive_until_event(CUevent event) {
    drive(NULL, event);
}

void waiting_drive_until_idle(void) {
    drive(NULL, NULL);
}

void waiting_drive_once(void) {
    if (process_manages()) {
        process_lock();
        pager_drive(&process.pager);
        process_unlock();
    }
}

CUresult waiting_done(CUresult result) {
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        if (thread_state() != NULL) {
            lifetimes_waited(&process.pager, thread.state);
        }
        FOR_EACH_SPACE(space, &process.pager) {
            stopwatch_poll(&space->migrator.stopwatch);
        }
        trim_look(&process.run.trim, &process.pager, process.run.profile->buffers.now.launch);
        process_unlock();
    }
    if (process_mode() != MODE_OFF) {
        exit_refresh_report();
    }
    return result;
}
