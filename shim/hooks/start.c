/* The hook on cuInit. The first successful call starts memshim's run: it checks the driver's
 * version, sets up host memory, and starts the profiler. */
#include "shim/cuda/device/host_frames.h"
#include "shim/cuda/probe/probe.h"
#include "shim/frameworks/kernels/settings.h"
#include "shim/hooks/imports.h"
#include "shim/process/ledger.h"
#include "shim/profiler/profiler.h"

#include <pthread.h>

enum { OLDEST_DRIVER = 12020 };

static _Thread_local bool is_starting __attribute__((tls_model("initial-exec")));

/* Turns memshim off in a child that is forked after cuInit. The driver cannot be used in such a
 * child, and another thread may have held the lock at the fork. */
static void after_fork_in_child(void) {
    process_set_mode(MODE_OFF);
    ledger_close();
}

static void begin_run(void) {
    REAL(cuDriverGetVersion)(&process.driver_version);
    process_lock();
    if (process_is_managing() && process.driver_version < OLDEST_DRIVER) {
        profiler_observe_only(
            "this driver is older than CUDA 12.2 and cannot back device addresses "
            "with host memory");
    }
    if (process_is_managing()) {
        host_frames_start();
        probe_note_start();
    }
    process_unlock();
    pthread_atfork(NULL, NULL, after_fork_in_child);
    settings_vetted(); /* reads its file before the program can change directory */
    profiler_start();
}

/* A profiler may call cuInit again from inside one of begin_run's driver calls. `is_starting` keeps
 * that nested call from deadlocking in pthread_once. */
CUresult cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CUresult result = REAL(cuInit)(flags);
    if (result == CUDA_SUCCESS && process_mode() != MODE_OFF && !is_starting) {
        is_starting = true;
        pthread_once(&once, begin_run);
        imports_check();
        is_starting = false;
    }
    return result;
}
