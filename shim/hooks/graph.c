/* Hooks on stream capture, and on instantiating, launching and destroying graphs.
 *
 * No page moves while a capture is open (safety rule 4, docs/architecture.md), so the pager is told
 * when each capture begins and ends. The ranges that the captured work uses are recorded
 * (shim/cuda/context/replay.h) and follow the graph to its executable form, so that a graph launch
 * can fetch them. A graph launch is always unbounded: it may touch any page. */
#include "shim/cuda/context/replay.h"
#include "shim/cuda/memory/unmanaged.h"
#include "shim/cuda/submit/submission.h"
#include "shim/hooks/before_work.h"

/* Tells the pager that a capture is about to begin, if memory is managed. On success `*stream` then
 * holds a reference to the stream's record, which after_begin releases. */
static CUresult before_begin(CUstream handle, struct stream **stream) {
    if (!process_manages()) {
        return CUDA_SUCCESS;
    }
    process_lock();
    *stream = streams_take_unlocking(handle);
    CUresult result =
        *stream != NULL ? streams_begin_capture_unlocking(*stream) : streams_failure(handle);
    if (result != CUDA_SUCCESS) {
        streams_release(*stream);
    }
    process_unlock();
    return result;
}

static CUresult after_begin(CUresult result, struct stream *stream) {
    if (stream != NULL) {
        process_lock();
        if (result != CUDA_SUCCESS) {
            streams_end_capture(stream, NULL);
        }
        streams_release(stream);
        process_unlock();
    }
    return result;
}

#define BEGIN_CAPTURE(call)                                                             \
    ({                                                                                  \
        struct stream *record = NULL;                                                   \
        CUresult result = before_begin(stream_or_default(stream, per_thread), &record); \
        result != CUDA_SUCCESS ? result : after_begin(call, record);                    \
    })

HOOK_BOTH_FORMS(cuStreamBeginCapture, _ptsz, (CUstream stream), BEGIN_CAPTURE(real(stream)))
HOOK_BOTH_FORMS(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, CUstreamCaptureMode mode),
                BEGIN_CAPTURE(real(stream, mode)))
HOOK_BOTH_FORMS(cuStreamBeginCaptureToGraph, _ptsz,
                (CUstream stream, CUgraph graph, const CUgraphNode *dependencies,
                 const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode),
                BEGIN_CAPTURE(real(stream, graph, dependencies, edges, count, mode)))

/* A failed cuStreamEndCapture may or may not close the capture, so after a failure the driver is
 * asked whether the stream is still capturing. */
static CUresult end_capture(__typeof__(&cuStreamEndCapture) real, CUstream handle, CUgraph *graph) {
    if (!process_manages()) {
        return real(handle, graph);
    }
    process_lock();
    struct stream *stream = streams_take_unlocking(handle);
    CUresult result = stream != NULL ? CUDA_SUCCESS : streams_failure(handle);
    process_unlock();
    result = result != CUDA_SUCCESS ? result : real(handle, graph);
    process_lock();
    bool is_capturing = false;
    if (stream != NULL &&
        (result == CUDA_SUCCESS ||
         (streams_is_capturing(handle, &is_capturing) == CUDA_SUCCESS && !is_capturing))) {
        streams_end_capture(stream, result == CUDA_SUCCESS && graph != NULL ? *graph : NULL);
    }
    streams_release(stream);
    process_unlock();
    return result;
}

HOOK_BOTH_FORMS(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *graph),
                end_capture(real, stream_or_default(stream, per_thread), graph))

/* If `result` is a success, gives the executable graph `to` the recorded ranges of the graph
 * `from`. If `from` is NULL, forgets what is recorded for `to`, which is about to be destroyed.
 * Returns `result`. */
static CUresult pass_on_uses(CUresult result, const void *to, const void *from) {
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        replay_copy(to, from);
        unmanaged_leave_graph((CUgraph)(from ?: to), from != NULL);
        process_unlock();
    }
    return result;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags) {
    CUresult result = WITH_MEMORY_GIVEN_BACK(REAL(cuGraphInstantiateWithFlags)(exec, graph, flags));
    return result == CUDA_SUCCESS ? pass_on_uses(result, *exec, graph) : result;
}

HOOK_BOTH_FORMS(cuGraphInstantiateWithParams, _ptsz,
                (CUgraphExec * exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *how), ({
                    CUresult result = WITH_MEMORY_GIVEN_BACK(real(exec, graph, how));
                    result == CUDA_SUCCESS ? pass_on_uses(result, *exec, graph) : result;
                }))

CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphNode *node,
                           CUgraphExecUpdateResult *outcome) {
    return pass_on_uses(REAL(cuGraphExecUpdate)(exec, graph, node, outcome), exec, graph);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph,
                              CUgraphExecUpdateResultInfo *outcome) {
    return pass_on_uses(REAL(cuGraphExecUpdate_v2)(exec, graph, outcome), exec, graph);
}

CUresult cuGraphDestroy(CUgraph graph) {
    pass_on_uses(CUDA_SUCCESS, graph, NULL);
    return REAL(cuGraphDestroy)(graph);
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
    pass_on_uses(CUDA_SUCCESS, exec, NULL);
    return REAL(cuGraphExecDestroy)(exec);
}

static void add_footprint(const struct work *work, struct footprint *footprint) {
    replay_add_footprint(work->graph, footprint);
}

static CUresult launch_graph(__typeof__(&cuGraphLaunch) real, CUgraphExec exec, CUstream stream) {
    static const char name[] = "cuGraphLaunch";
    if (process_mode() == MODE_OFF) {
        return real(exec, stream);
    }
    struct submission submission;
    before_work();
    process_lock();
    const struct work work = {.target = streams_take_target_unlocking(stream),
                              .name = name,
                              .signature = submission_signature(name),
                              .graph = exec,
                              .add_footprint = add_footprint};
    CUresult result = submission_start_unlocking(&submission, &work);
    process_unlock();
    if (result == CUDA_SUCCESS) {
        result = real(exec, stream);
        submission_finish(&submission);
    }
    return result;
}

/* The driver allocates the memory of a graph's allocation nodes when the graph is launched, so the
 * launch may need the pager to release device memory. */
HOOK_BOTH_FORMS(cuGraphLaunch, _ptsz, (CUgraphExec exec, CUstream stream),
                WITH_MEMORY_GIVEN_BACK(launch_graph(real, exec,
                                                    stream_or_default(stream, per_thread))))
