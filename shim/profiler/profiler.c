#include "shim/profiler/profiler.h"
#include "core/profile/report/summary.h"
#include "core/text.h"
#include "shim/process/host.h"
#include "shim/profiler/board.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/mismatch.h"
#include "shim/profiler/phase_marks.h"
#include "shim/profiler/python/frames.h"
#include "shim/profiler/record.h"
#include "shim/profiler/stacks.h"
#include "shim/profiler/tracing.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The prefix of the names of the threads on which PyTorch runs backward passes. */
#define AUTOGRAD_THREAD "pt_autograd_"

static _Thread_local struct worker own __attribute__((tls_model("initial-exec")));
static _Thread_local bool is_main_thread __attribute__((tls_model("initial-exec")));

/* Returns the profile's record of the calling thread, and fills the record in on first use. */
static struct worker *own_worker(void) {
    static uint32_t count;
    if (own.id == 0) {
        char name[16] = "";
        prctl(PR_GET_NAME, name);
        own.id = ++count;
        own.runs_backward = strncmp(name, AUTOGRAD_THREAD, strlen(AUTOGRAD_THREAD)) == 0;
        is_main_thread = syscall(SYS_gettid) == getpid();
    }
    return &own;
}

/* The step finder's memory is touched now, so that the process's resident size does not grow
 * later. */
void profiler_start(void) {
    stacks_start();
    python_start();
    process_lock();
    struct run *run = record_run();
    run->pid = getpid();
    run->rank = host_rank();
    /* This only labels the report as simulated. memshim behaves the same on simgpu. */
    run->simulated_profile = getenv("SIMGPU_PROFILE");
    run->driver_version = process.driver_version;
    steps_touch(&run->profile->own_finder);
    tracing_start();
    process_unlock();
    exit_arm();
    board_start();
}

static void count_copy(uint64_t start, uint64_t end, enum tier toward) {
    buffers_count_copy(&record_run()->profile->buffers, start, end, toward);
}

struct listeners profiler_listeners(void) {
    return (struct listeners){count_copy, tracing_is_on ? tracing_add_span : NULL,
                              phase_marks_passed, mismatch_explain};
}

void profiler_observe_only(const char *reason) {
    record_run()->observe_reason = reason;
    process_set_mode(MODE_OBSERVE);
    text_say("%s; only observing", reason);
}

void profiler_warn(enum warning warning, const char *format, ...) {
    char *text = record_run()->warnings[warning];
    if (text[0] == '\0') {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, WARNING_BYTES, format, arguments);
        va_end(arguments);
        text_say("%s", text);
        exit_outdate_report();
    }
}

void profiler_note_neighbours(uint64_t size_bytes) {
    record_run()->elsewhere_bytes = size_bytes;
}

void profiler_note_segments(void) {
    record_run()->has_segments = true;
}

void profiler_note_card(int device) {
    struct run *run = record_run();
    if (run->card[0] == '\0') {
        REAL(cuDeviceGetName)(run->card, sizeof run->card - 1, device);
        run->architecture = driver_architecture(device);
    }
}

void profiler_count_limits(uint64_t limit_bytes, uint64_t automatic_bytes) {
    record_run()->limit_bytes += limit_bytes;
    record_run()->largest_limit_bytes += automatic_bytes;
}

void profiler_count_bytes(int64_t size_bytes, bool is_unmanaged) {
    budget_charge(&record_run()->allocated, (uint64_t)size_bytes);
    budget_charge(&record_run()->unmanaged, is_unmanaged ? (uint64_t)size_bytes : 0);
}

/* Records a new buffer in the profile, with its call site.
 *
 * The site comes from the cache of sites if possible. Otherwise the native stack is captured, and a
 * reading of Python's stack is requested. A reading is also requested at a *gate*, an allocation
 * that may begin a call of a model (core/profile/allocations/model_calls.h). Only the stack of
 * Python's main thread can be read. That stack describes the main thread's own allocations, and
 * also those of a backward pass, for which the main thread is waiting.
 *
 * Two models may launch the same kernels, so the cache's key includes the phase. */
static void born_unlocking(uint64_t address, uint64_t size_bytes) {
    struct profile *profile = record_run()->profile;
    struct worker *worker = own_worker();
    uint64_t context = profile_next_context(profile, worker, size_bytes);
    bool is_at_gate = is_main_thread && profile_passes_gate(profile, context);
    uint64_t site_context = hash_mix(context, profile->phases.current);
    struct birth birth = {.start = address, .size_bytes = size_bytes, .context = context};
    if (!profile_is_studying(profile)) {
        birth.site = sites_recall(&profile->sites, site_context, &birth.origin, &birth.group);
    }
    if (!is_main_thread && !worker->runs_backward) {
        profile_work_outside_calls(profile);
    }
    struct stack stack;
    if (birth.site == NULL || is_at_gate) {
        int saved_errno = errno;
        process_unlock();
        if (birth.site == NULL) {
            stacks_capture(&stack);
            birth.stack = &stack;
        }
        bool asks = (is_main_thread || worker->runs_backward) && python_is_running();
        if (asks) {
            python_ask();
        }
        process_lock();
        errno = saved_errno;
        if (asks && is_main_thread && profile->calls.asking_context == 0) {
            profile->calls.asking_context = context;
        }
        if (asks) {
            birth.site = sites_waiting(&profile->sites, worker->runs_backward, site_context);
        } else if (birth.site == NULL) {
            birth.site = sites_native(&profile->sites, &stack, worker->runs_backward, site_context);
        }
    } else {
        profile->calls.has_moved = true;
    }
    profile_born(profile, worker, birth);
}

void profiler_allocated_unlocking(uint64_t address, uint64_t size_bytes) {
    if (!record_run()->profile->has_tensors) {
        born_unlocking(address, size_bytes);
    }
    record_run()->shortage.was_survived = true;
}

void profiler_freed(uint64_t address) {
    struct profile *profile = record_run()->profile;
    if (!profile->has_tensors) {
        profile_freed(profile, own_worker(), address);
    }
}

void profiler_refusal(enum budget_spent spent, uint64_t asked_bytes) {
    run_note_shortage(record_run(), spent, asked_bytes);
    if (record_run()->out_of_memory_errors == 1 && process.options.log != LOG_QUIET) {
        summary_say_shortage(record_run());
    }
    /* Many programs abort after a failed allocation, so the report is brought up to date. A program
     * that probes for the largest size fails often, so this happens only when the number of
     * failures is a power of two. */
    if (__builtin_popcountll(record_run()->out_of_memory_errors) == 1) {
        exit_outdate_report();
    }
}

void profiler_tensor_unlocking(uint64_t address, int64_t size_bytes, uint64_t reserved_bytes,
                               int device) {
    struct run *run = record_run();
    if (size_bytes > 0) {
        budget_charge(&run->tensors, (uint64_t)size_bytes);
    } else {
        run->tensors.used_bytes = saturating_sub(run->tensors.used_bytes, -(uint64_t)size_bytes);
    }
    if (process.options.tensors != TENSORS_ON) {
        return;
    }
    run->profile->reserved_bytes[(unsigned)device % MAX_DEVICES] = reserved_bytes;
    if (size_bytes < 0) {
        profile_freed(run->profile, own_worker(), address);
        return;
    }
    if (!run->profile->has_tensors) {
        profile_switch_to_tensors(run->profile);
    }
    born_unlocking(address, (uint64_t)size_bytes);
    run->shortage.was_survived = true;
}

void profiler_workspace(const void *address) {
    profile_declare(record_run()->profile, (uint64_t)address, ROLE_OTHER);
}

void profiler_matmul_output(uint64_t size_bytes, bool is_wide) {
    record_run()->profile->matmul_bytes[is_wide] += size_bytes;
}

void profiler_count_collective(enum collective_kind kind, uint64_t size_bytes) {
    struct collectives *collectives = &record_run()->collectives;
    collectives->calls[kind]++;
    collectives->bytes[kind] += size_bytes;
}

/* A graph's launch is never studied. It uses all of the graph's buffers at once, which reveals
 * nothing about their roles. */
bool profiler_launch(uint32_t signature, bool is_graph, struct steps *finder) {
    struct run *run = record_run();
    struct profile *profile = run->profile;
    struct series *series = &profile->buffers.series;
    if (profile->buffers.now.launch >= series->closes_at) {
        struct snapshot now = profile_now(profile);
        series_close(series, run_meters(run), &now);
    }
    bool studies = profile_begin_launch(profile, own_worker(), signature, finder);
    if (profile->steps_ended != run->fed_steps) {
        run_end_step(run);
    }
    profile->phases.has_run |= !is_graph && profile->capture.depth == 0;
    return studies && !is_graph;
}

void profiler_begin_capture(void) {
    profile_begin_capture(record_run()->profile, own_worker());
}

struct graph_work profiler_end_capture(void) {
    return profile_end_capture(record_run()->profile);
}

void profiler_replay(const struct graph_work *work) {
    profile_replay(record_run()->profile, work);
}

void profiler_widen_footprint(struct footprint *footprint) {
    const struct buffers *buffers = &record_run()->profile->buffers;
    footprint_widen(footprint, buffers->low, buffers->high);
}

bool profiler_study(const struct footprint *footprint, bool is_kernel) {
    struct profile *profile = record_run()->profile;
    uint64_t updates = profile->roles.updates;
    uint64_t updated_bytes = profile->roles.updated_bytes;
    profile_study_launch(profile, own_worker(), footprint, is_kernel);
    return (profile->roles.updates > updates || profile->roles.updated_bytes > updated_bytes) &&
           is_main_thread && profile_is_studying(profile);
}

void profiler_ask_python(void) {
    if (python_is_running()) {
        python_ask();
    }
}

uint64_t profiler_launches(void) {
    return record_run()->profile->buffers.now.launch;
}
