#include "shim/cuda/submit/submission.h"
#include "core/kernels/names.h"
#include "shim/cuda/context/replay.h"
#include "shim/profiler/blockers.h"
#include "shim/profiler/board.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/mismatch.h"
#include "shim/profiler/phase_marks.h"
#include "shim/profiler/profiler.h"
#include "shim/profiler/step_marks.h"
#include "shim/profiler/tracing.h"

enum { REFRESH_CHECK_LAUNCHES = 1024 };

static bool runs_now(const struct stream_target *target) {
    return target->stream != NULL && !target->is_capturing && target->failure == CUDA_SUCCESS;
}

/* Counts the work in the pager and the profile. Returns whether the profile is to study it. */
static bool announce(struct submission *submission, const struct work *work) {
    const struct stream_target *target = &work->target;
    struct launch *launch = &submission->launch;
    thread.work_count++;
    if (runs_now(target) && pager_announce_launch(process.pager, launch) && !work->bounded) {
        submission->blocker = blockers_count(work->name, work->reason);
    }
    thread.is_under_pressure = launch->scanned;
    bool is_studied = profiler_launch(work->signature, work->graph != NULL, launch->step_finder);
    submission->checks_report = profiler_launches() % REFRESH_CHECK_LAUNCHES == 0;
    if (tracing_is_on && (runs_now(target) || !process_is_managing())) {
        tracing_mark(launch->device, target->stream);
    }
    if (work->graph != NULL) {
        profiler_replay(replay_work(work->graph));
    }
    return is_studied;
}

/* Builds the work's footprint. A footprint drops addresses outside its bounds, so the pager and the
 * profiler first widen the bounds to cover the addresses that each needs. */
static void take_footprint(const struct work *work, bool is_for_pager, bool is_studied) {
    footprint_clear(&thread.footprint);
    if (is_for_pager) {
        pager_widen_footprint(process.pager, &thread.footprint);
    }
    if (is_studied) {
        profiler_widen_footprint(&thread.footprint);
    }
    if (work->add_footprint != NULL) {
        work->add_footprint(work, &thread.footprint);
    }
}

static void warn_of_lost_bytes(const char *name) {
    profiler_warn(WARNING_FREED_TENSOR,
                  "%.300s uses a tensor that was freed long before, and whose bytes memshim no "
                  "longer has, so this run's results may be wrong. Keep the tensor alive for as "
                  "long as its pointer is used, or set MEMSHIM_TENSORS=off. No more freed bytes "
                  "will be discarded",
                  name != NULL ? names_shorten(name).text : "a copy");
}

CUresult submission_start_unlocking(struct submission *submission, const struct work *work) {
    ASSERT_LOCKED();
    struct stream *stream = work->target.stream;
    /* The members are set one by one, since clearing the whole struct would slow every launch. */
    submission->stream = stream;
    submission->blocker = NULL;
    submission->asks_python = false;
    submission->launch = (struct launch){.tracker = stream != NULL ? stream->tracker : NULL,
                                         .thread = thread_state(),
                                         .device = work->target.device,
                                         .signature = work->signature,
                                         .bounded = work->bounded,
                                         .is_kernel = work->is_kernel,
                                         .is_collective = work->is_collective,
                                         .prolongs_grace = work->prolongs_grace,
                                         .cost_of_graph = replay_cost,
                                         .graph = work->graph};
    const struct stream_target *target = &work->target;
    CUresult result = target->failure;
    struct launch *launch = &submission->launch;
    bool is_studied = announce(submission, work);
    bool is_for_pager = launch->scanned || target->is_capturing;
    if (is_for_pager || is_studied) {
        take_footprint(work, is_for_pager, is_studied);
    }
    if (is_studied) {
        submission->asks_python = profiler_study(&thread.footprint, work->is_kernel);
    }
    if (target->is_capturing) {
        replay_note_launch(
            pager_visit_used(process.pager, launch, &thread.footprint, replay_note_captured));
    }
    if (runs_now(target)) {
        step_marks_launch(launch->device, stream);
        phase_marks_launch(launch->device, stream);
        if (pager_begin_launch_unlocking(process.pager, launch, &thread.footprint) != STATUS_OK) {
            result = CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    if (launch->scanned && process.options.verify == VERIFY_ON) {
        mismatch_note_work(work->name);
    }
    if (launch->uses_lost_bytes) {
        warn_of_lost_bytes(work->name);
    }
    submission->is_begun = runs_now(target) && result == CUDA_SUCCESS;
    thread.submissions += submission->is_begun;
    if (result != CUDA_SUCCESS) {
        streams_release(stream);
    }
    return result;
}

void submission_finish(struct submission *submission) {
    if (submission->stream != NULL) {
        process_lock();
        if (submission->is_begun) {
            thread.submissions--;
            pager_end_launch_unlocking(process.pager, &submission->launch);
        }
        streams_release(submission->stream);
        process_unlock();
    }
    if (submission->blocker != NULL) {
        blockers_find_libraries(submission->blocker);
    }
    if (submission->asks_python) {
        profiler_ask_python();
    }
    if (submission->checks_report) {
        exit_refresh_report();
        board_refresh();
    }
}

uint32_t submission_signature(const char *name) {
    unsigned hash = 0;
    HASH_FNV(name, strlen(name), hash);
    return hash;
}

CUresult submission_start_unbounded(struct submission *submission, CUstream stream,
                                    const char *name) {
    if (process_mode() == MODE_OFF) {
        *submission = (struct submission){0};
        return CUDA_SUCCESS;
    }
    process_lock();
    const struct work work = {.target = streams_take_target_unlocking(stream),
                              .name = name,
                              .signature = submission_signature(name)};
    CUresult result = submission_start_unlocking(submission, &work);
    process_unlock();
    return result;
}
