#include "shim/profiler/profiler.h"
#include "core/profile/report/summary.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/python.h"
#include "shim/profiler/stacks.h"

#include <errno.h>
#include <string.h>

void profiler_copy(uint64_t start, uint64_t end, enum tier toward) {
    buffers_count_copy(&process.run.profile->buffers, start, end, toward);
}

/* The profile's record of launches is touched now, so that the process does not grow later. */
void profiler_start(void) {
    stacks_start();
    python_start();
    process_lock();
    explicit_bzero(&process.run.profile->steps, sizeof process.run.profile->steps);
    process_unlock();
}

/* Python's main thread answers for itself and for a backward pass, which it is waiting for. */
static void born(uint64_t address, uint64_t size_bytes) {
    struct profile *profile = process.run.profile;
    struct worker *worker = thread_worker();
    uint64_t context = profile_next_context(profile, worker, size_bytes);
    struct birth birth = {.start = address, .size_bytes = size_bytes};
    if (!profile_is_studying(profile)) {
        birth.site = sites_recall(&profile->sites, context, &birth.origin);
    }
    struct stack stack;
    if (birth.site == NULL) {
        int saved_errno = errno;
        process_unlock();
        stacks_capture(&stack);
        bool asks = (thread.is_main || worker->runs_backward) && python_is_running();
        if (asks) {
            python_ask();
        }
        process_lock();
        errno = saved_errno;
        birth.stack = &stack;
        birth.site = asks ? sites_waiting(&profile->sites, worker->runs_backward, context)
                          : sites_native(&profile->sites, &stack, worker->runs_backward, context);
    }
    profile_born(profile, worker, birth);
}

void profiler_tensor_born(uint64_t address, uint64_t size_bytes) {
    if (!process.run.profile->has_tensors) {
        profile_switch_to_tensors(process.run.profile);
    }
    born(address, size_bytes);
    process.run.shortage.was_survived = true;
}

void profiler_allocated(uint64_t address, uint64_t size_bytes) {
    if (!process.run.profile->has_tensors) {
        born(address, size_bytes);
    }
    process.run.shortage.was_survived = true;
}

void profiler_tensor_freed(uint64_t address) {
    profile_freed(process.run.profile, thread_worker(), address);
}

void profiler_freed(uint64_t address) {
    if (!process.run.profile->has_tensors) {
        profile_freed(process.run.profile, thread_worker(), address);
    }
}

void profiler_workspace(const void *address) {
    profile_declare(process.run.profile, (uint64_t)address, ROLE_OTHER);
}

void profiler_refusal(enum budget_spent spent, uint64_t asked_bytes) {
    run_note_shortage(&process.run, spent, asked_bytes);
    if (process.run.out_of_memory_errors == 1 && process.options.log != LOG_QUIET) {
        summary_say_shortage(&process.run);
    }
    /* Many programs abort now. One that probes for the largest size gets ever fewer reports. */
    if (__builtin_popcountll(process.run.out_of_memory_errors) == 1) {
        exit_outdate_report();
    }
}
