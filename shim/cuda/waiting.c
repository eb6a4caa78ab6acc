#include "shim/cuda/waiting.h"
#include "shim/exit.h"
#include "shim/process.h"
#include "shim/thread.h"

/* With neither a stream nor an event, it waits for all the work submitted so far. That
 * cannot be seen to end from inside one of this thread's own submissions. */
static void drive(CUstream stream, CUevent event) {
    if (!process_manages() || thread.submissions > 0) {
        return;
    }
    struct manager *manager = &process.manager;
    struct wait wait = {.changed = true};
    process_lock();
    uint64_t seq = manager->timeline.seq;
    while ((!wait.changed || manager_drive(manager)) && manager->timeline.captures == 0) {
        bool pending = stream != NULL  ? REAL(cuStreamQuery)(stream) == CUDA_ERROR_NOT_READY
                       : event != NULL ? REAL(cuEventQuery)(event) == CUDA_ERROR_NOT_READY
                                       : manager->timeline.done_seq < seq;
        if (!pending || !manager_wait(manager, &wait)) {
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
        manager_drive(&process.manager);
        process_unlock();
    }
}

CUresult waiting_done(CUresult result) {
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        if (thread_actor() != NULL) {
            lifetimes_waited(&process.manager, thread.actor);
        }
        FOR_EACH_CACHE (cache, &process.manager) {
            stopwatch_poll(&cache->mover.stopwatch);
        }
        upkeep_look(&process.run.upkeep, &process.manager, process.run.ledger->buffers.now.launch);
        process_unlock();
    }
    if (process_mode() != MODE_OFF) {
        exit_refresh_report();
    }
    return result;
}
