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

/* Work that cannot be tracked must not be submitted. */
void submission_open_unlocking(struct submission *submission, CUstream handle) {
    ASSERT_LOCKED();
    *submission = (struct submission){.launch.thread = thread_state()};
    if (!process_is_managing()) {
        return;
    }
    struct stream *stream = streams_take_unlocking(handle);
    submission->failure = stream != NULL ? streams_is_capturing(handle, &submission->captured)
                                         : streams_failure(handle);
    if (stream != NULL) {
        submission->stream = stream;
        submission->launch.tracker = stream->tracker;
        submission->launch.device = stream->context->device;
    }
}

static bool runs_now(const struct submission *submission) {
    return submission->stream != NULL && !submission->captured &&
           submission->failure == CUDA_SUCCESS;
}

bool submission_announce(struct submission *submission, struct work_kind kind) {
    ASSERT_LOCKED();
    struct launch *launch = &submission->launch;
    submission->name = kind.name;
    thread.work_count++;
    launch->signature = kind.signature;
    launch->bounded = kind.bounded;
    launch->is_kernel = kind.is_kernel;
    launch->is_collective = kind.is_collective;
    submission->is_studied = profiler_launch(kind.signature, kind.is_graph);
    submission->checks_report = profiler_launches() % REFRESH_CHECK_LAUNCHES == 0;
    if (tracing_is_on && (runs_now(submission) || !process_is_managing())) {
        tracing_mark(launch->device, submission->stream);
    }
    if (runs_now(submission) && pager_announce_launch(process.pager, launch) && !kind.bounded) {
        submission->blocker = blockers_count(kind.name, kind.reason);
    }
    thread.is_under_pressure = launch->scanned;
    if (!launch->scanned && !submission->captured && !submission->is_studied) {
        return false;
    }
    footprint_clear(&thread.footprint);
    if (launch->scanned || submission->captured) {
        pager_widen_footprint(process.pager, &thread.footprint);
    }
    if (submission->is_studied) {
        profiler_widen_footprint(&thread.footprint);
    }
    return true;
}

CUresult submission_start_unlocking(struct submission *submission) {
    ASSERT_LOCKED();
    if (submission->is_studied) {
        submission->asks_python = profiler_study(&thread.footprint, submission->launch.is_kernel);
    }
    if (runs_now(submission)) {
        step_marks_launch(submission->launch.device, submission->stream);
        phase_marks_launch(submission->launch.device, submission->stream);
    }
    if (submission->captured) {
        replay_note_launch(pager_visit_used(process.pager, &submission->launch, &thread.footprint,
                                            replay_note_captured));
    }
    if (runs_now(submission) && pager_begin_launch_unlocking(process.pager, &submission->launch,
                                                             &thread.footprint) != STATUS_OK) {
        submission->failure = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (submission->launch.scanned && process.options.verify == VERIFY_ON) {
        mismatch_note_work(submission->name);
    }
    if (submission->launch.uses_lost_bytes) {
        profiler_warn(
            WARNING_FREED_TENSOR,
            "%.300s uses a tensor that was freed long before, and whose bytes memshim no "
            "longer has, so this run's results may be wrong. Keep the tensor alive for as "
            "long as its pointer is used, or set MEMSHIM_TENSORS=off. No more freed bytes "
            "will be discarded",
            submission->name != NULL ? names_shorten(submission->name).text : "a copy");
    }
    thread.submissions += runs_now(submission);
    if (submission->failure != CUDA_SUCCESS) {
        streams_release(submission->stream);
    }
    return submission->failure;
}

void submission_finish(struct submission *submission) {
    if (submission->stream != NULL) {
        process_lock();
        if (runs_now(submission)) {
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
    submission_open_unlocking(submission, stream);
    submission_announce(submission,
                        (struct work_kind){.name = name, .signature = submission_signature(name)});
    CUresult result = submission_start_unlocking(submission);
    process_unlock();
    return result;
}
