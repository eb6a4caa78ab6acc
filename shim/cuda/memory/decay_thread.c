#include "shim/cuda/memory/decay_thread.h"

#include "shim/cuda/device/host_frames.h"
#include "shim/cuda/memory/segments.h"
#include "shim/profiler/profiler.h"

#include <stdlib.h>
#include <unistd.h>

static bool is_started, is_stopped, is_decaying;

static void *decay_every_second(void *unused) {
    while (!threads_are_all_ours()) {
        sleep(1);
        __atomic_store_n(&is_decaying, true, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(&is_stopped, __ATOMIC_SEQ_CST)) {
            break;
        }
        process_lock();
        pager_decay_unlocking(process.pager, profiler_launches());
        uint64_t unmapped_bytes = 0;
        for (int device = 0; device < MAX_DEVICES; device++) {
            unmapped_bytes += segments_unmapped_bytes(device);
        }
        host_frames_share(unmapped_bytes);
        process_unlock();
        __atomic_store_n(&is_decaying, false, __ATOMIC_SEQ_CST);
    }
    __atomic_store_n(&is_decaying, false, __ATOMIC_SEQ_CST);
    return unused;
}

static bool is_out_of_driver(void) {
    return !__atomic_load_n(&is_decaying, __ATOMIC_SEQ_CST);
}

/* The exit handler. It was registered after the driver's exit handler and so runs first. It waits
 * for the decay thread to finish its driver calls before the driver shuts down. The wait has a
 * timeout, because a thread that is stuck while holding the lock must not block the exit. */
static void stop(void) {
    __atomic_store_n(&is_stopped, true, __ATOMIC_SEQ_CST);
    if (process_manages()) {
        process_take_soon(is_out_of_driver);
    }
}

void decay_thread_start(void) {
    pthread_t running;
    if (__atomic_load_n(&is_started, __ATOMIC_RELAXED) ||
        __atomic_exchange_n(&is_started, true, __ATOMIC_RELAXED)) {
        return;
    }
    if (atexit(stop) == 0 && threads_start(&running, decay_every_second, NULL)) {
        pthread_detach(running);
    }
}
