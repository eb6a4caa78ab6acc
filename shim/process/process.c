#include "shim/process/process.h"
#include "core/text.h"
#include "shim/cuda/backend.h"
#include "shim/cuda/host_frames.h"
#include "shim/cuda/probe/probe.h"
#include "shim/process/host.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/profiler.h"
#include "shim/profiler/tracing.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OLDEST_DRIVER = 12020 };

struct process process = {.mode = -1};
_Thread_local volatile bool process_holds_lock __attribute__((tls_model("initial-exec")));

static struct profile profile;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned waiters;
static bool holder_is_relaxed;
static CUstreamCaptureMode holder_capture_mode;

static void relax_if_capturing(void) {
    if (process.pager.timeline.captures > 0) {
        holder_capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        holder_is_relaxed =
            INSIST(REAL(cuThreadExchangeStreamCaptureMode)(&holder_capture_mode)) == CUDA_SUCCESS;
    }
}

void process_lock(void) {
    process_holds_lock = true;
    if (!process_try_lock()) {
        process_holds_lock = false;
        __atomic_add_fetch(&waiters, 1, __ATOMIC_RELAXED);
        pthread_mutex_lock(&lock);
        process_holds_lock = true;
        __atomic_sub_fetch(&waiters, 1, __ATOMIC_RELAXED);
    }
    relax_if_capturing();
}

bool process_try_lock(void) {
    return pthread_mutex_trylock(&lock) == 0;
}

void process_unlock(void) {
    if (holder_is_relaxed) {
        INSIST(REAL(cuThreadExchangeStreamCaptureMode)(&holder_capture_mode));
        holder_is_relaxed = false;
    }
    pthread_mutex_unlock(&lock);
    process_holds_lock = false;
}

bool process_lock_is_wanted(void) {
    return __atomic_load_n(&waiters, __ATOMIC_RELAXED) > 0;
}

int process_reenter(void) {
    static bool has_said;
    if (!has_said) {
        has_said = true;
        text_say("a profiler or another tool calls the driver from inside memshim's own calls; "
                 "what it does there goes straight to the driver");
    }
    return MODE_OFF;
}

void process_observe_only(const char *reason) {
    process.run.observe_reason = reason;
    __atomic_store_n(&process.mode, MODE_OBSERVE, __ATOMIC_RELEASE);
    text_say("%s; only observing", reason);
}

static bool torch_allocator_is(const char *setting) {
    const char *current = getenv("PYTORCH_ALLOC_CONF");
    const char *older = getenv("PYTORCH_CUDA_ALLOC_CONF");
    return (current != NULL && strstr(current, setting) != NULL) ||
           (older != NULL && strstr(older, setting) != NULL);
}

static void read_options(void) {
    const struct options *options = &process.options;
    options_read(&process.options, environ);
    process.run.options = options;
    process.run.pager = &process.pager;
    process.run.profile = &profile;
    process.run.world_size = host_world_size();
    profile.allocated_bytes = &process.run.allocated.used_bytes;
    compute_start(&process.run.compute, compute_defaults);
    process.pager.timeline.gpu = &backend;
    process.pager.listeners.on_copy = profiler_copy;
    process.pager.deadline_ns = options->deadline_ms * MILLISECOND_NS;
    process.pager.overlaps = options->overlap == OVERLAP_VETTED;
    process.pager.serves_reservations = torch_allocator_is("expandable_segments:True");
    process.advertises_host =
        options->advertise == ADVERTISE_COMBINED ||
        (options->advertise == ADVERTISE_AUTO &&
         (torch_allocator_is("cudaMallocAsync") || process.pager.serves_reservations));
    __atomic_store_n(&process.mode, options->mode, __ATOMIC_RELEASE);
}

int process_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_options);
    return __atomic_load_n(&process.mode, __ATOMIC_ACQUIRE);
}

/* The driver is of no use in a child forked after cuInit, and the lock may have been held. */
static void after_fork_in_child(void) {
    __atomic_store_n(&process.mode, MODE_OFF, __ATOMIC_RELEASE);
}

static void begin_run(void) {
    struct run *run = &process.run;
    run->pid = getpid();
    run->rank = host_rank();
    /* Only the report's label comes from this. Nothing that the shim does depends on it. */
    run->simulated_profile = getenv("SIMGPU_PROFILE");
    REAL(cuDriverGetVersion)(&run->driver_version);
    if (process_manages() && run->driver_version < OLDEST_DRIVER) {
        process_observe_only("this driver is older than CUDA 12.2 and cannot back device addresses "
                             "with host memory");
    }
    if (process_manages()) {
        host_frames_start();
        probe_note_start();
    }
    pthread_atfork(NULL, NULL, after_fork_in_child);
    profiler_start();
    process_lock();
    tracing_start();
    process_unlock();
    exit_arm();
}

/* A profiler may call it again from inside one of begin_run's calls. */
CUresult cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CUresult result = REAL(cuInit)(flags);
    if (result == CUDA_SUCCESS && process_mode() != MODE_OFF && !thread.is_starting) {
        thread.is_starting = true;
        pthread_once(&once, begin_run);
        thread.is_starting = false;
    }
    return result;
}
