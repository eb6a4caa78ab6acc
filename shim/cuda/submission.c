#include "shim/cuda/submission.h"
#include "shim/cuda/replay.h"
#include "shim/frameworks/kernels.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/profiler.h"
#include "shim/profiler/tracing.h"

enum { REFRESH_CHECK_LAUNCHES = 1024 };

/* Work that cannot be tracked must not be submitted, unless the driver will refuse it anyway. */
static CUresult failure_without_tracker(CUstream handle) {
    CUcontext context = NULL;
    CUresult result = REAL(cuStreamGetCtx)(handle, &context);
    if (result != CUDA_SUCCESS) {
        return handle == NULL ? CUDA_SUCCESS : result;
    }
    return process_is_managing() ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

static struct stream *find_stream(CUstream handle) {
    if (handle != NULL) {
        return streams_find(handle);
    }
    struct context *context = devices_current_context();
    return context != NULL ? streams_everything(context) : NULL;
}

/* Returns whether the pager wants the footprint. */
static bool open_managed(struct submission *submission, CUstream handle, struct work_kind kind) {
    submission->captured = streams_is_capturing(handle);
    struct thread_state *state = thread_state();
    struct stream *stream = find_stream(handle);
    stream = stream != NULL ? stream : find_stream(handle);
    if (stream == NULL) {
        submission->failure = failure_without_tracker(handle);
        return false;
    }
    submission->stream = stream;
    if (submission->captured) {
        footprint_begin(&thread.footprint, &process.pager, stream->context->device, false);
        return true;
    }
    if (tracing_is_on()) {
        tracing_mark(stream);
    }
    submission->launch = (struct launch){
        .tracker = &stream->tracker,
        .thread = state,
        .footprint = &thread.footprint,
        .device = stream->context->device,
        .signature = kind.signature,
        .bounded = kind.bounded,
        .is_kernel = kind.is_kernel,
    };
    bool scans = launch_announce(&process.pager, &submission->launch);
    if (scans && !kind.bounded) {
        kernels_count_blocker(kind.name);
    }
    return scans;
}

/* A graph names everything at once, which says nothing of roles. */
bool submission_open(struct submission *submission, CUstream handle, struct work_kind kind) {
    struct profile *profile = process.run.profile;
    *submission = (struct submission){.is_kernel = kind.is_kernel};
    bool studies = profiler_launch(kind.signature) && !kind.is_graph;
    uint64_t number = profile->buffers.now.launch;
    profile->graph_launches += kind.is_graph;
    submission->checks_report = number % REFRESH_CHECK_LAUNCHES == 0;
    bool scans = process_is_managing() && open_managed(submission, handle, kind);
    if (tracing_is_on() && !process_is_managing()) {
        tracing_mark(NULL);
    }
    /* Finding the stream may have given up the lock, and let another launch begin. */
    submission->is_studied = studies && profile->buffers.now.launch == number;
    if (submission->is_studied) {
        footprint_study(&thread.footprint, profile, scans);
    }
    return scans || submission->is_studied;
}

CUresult submission_start(struct submission *submission) {
    if (submission->is_studied) {
        profile_end_launch(process.run.profile, thread_worker(), submission->is_kernel);
    }
    if (submission->captured && submission->failure == CUDA_SUCCESS) {
        replay_note_captured(&thread.footprint);
    }
    if (submission->launch.tracker != NULL &&
        launch_begin(&process.pager, &submission->launch) != STATUS_OK) {
        submission->failure = CUDA_ERROR_OUT_OF_MEMORY;
    }
    thread.submissions += submission->launch.tracker != NULL && submission->failure == CUDA_SUCCESS;
    process_unlock();
    return submission->failure;
}

void submission_finish(struct submission *submission) {
    if (submission->launch.tracker != NULL) {
        process_lock();
        thread.submissions--;
        launch_end(&process.pager, &submission->launch);
        process_unlock();
    }
    if (submission->checks_report) {
        exit_refresh_report();
    }
}

CUresult submission_start_unbounded(struct submission *submission, CUstream stream,
                                    const char *name) {
    if (process_mode() == MODE_OFF) {
        *submission = (struct submission){0};
        return CUDA_SUCCESS;
    }
    process_lock();
    submission_open(submission, stream,
                    (struct work_kind){.name = name, .signature = kernels_signature(name)});
    return submission_start(submission);
}
