#include "work/capture.h"
#include "work/graph.h"
#include "work/stream.h"

#include <pthread.h>
#include <stdlib.h>

struct capture {
    struct capture *next;
    uint64_t id;
    CUstream origin;
    CUstreamCaptureMode mode;
    pthread_t thread;
    CUgraph graph;
    bool owns_graph; /* false if the program supplied the graph */
    bool ruined;
};

static struct capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static struct capture *find(uint64_t id) {
    struct capture *capture = captures;
    while (capture != NULL && capture->id != id) {
        capture = capture->next;
    }
    return capture;
}

bool capture_any_open(void) {
    return captures != NULL;
}

uint64_t capture_id(CUstream stream) {
    return stream->capture != NULL ? stream->capture->id : 0;
}

CUresult capture_ruin(uint64_t id, CUresult error) {
    struct capture *capture = find(id);
    if (capture != NULL) {
        capture->ruined = true;
    }
    return error;
}

CUresult capture_add(CUstream stream, struct op *op) {
    if (stream->capture->ruined) {
        op_destroy(op);
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    graph_add(stream->capture->graph, op);
    stream->capture_unjoined = true;
    return CUDA_SUCCESS;
}

CUresult capture_join(CUstream stream, uint64_t id, CUstream source) {
    struct capture *capture = find(id);
    REQUIRE(capture != NULL, CUDA_ERROR_INVALID_VALUE);
    if (stream->capture != NULL && stream->capture != capture) {
        return capture_ruin(id, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    stream->capture = capture;
    stream->capture_unjoined |= source->capture_unjoined;
    source->capture_unjoined &= source == stream;
    return CUDA_SUCCESS;
}

CUresult capture_check_unsafe_call(void) {
    CUresult result = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture != NULL; capture = capture->next) {
        bool own = pthread_equal(capture->thread, pthread_self());
        bool forbids = own ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                                 thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED
                           : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                 thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (forbids) {
            result = capture_ruin(capture->id, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
    }
    return result;
}

CUresult capture_check_stream_wait(CUstream stream) {
    if (stream->capture != NULL) {
        return capture_ruin(stream->capture->id, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return capture_check_unsafe_call();
}

CUresult capture_check_context_wait(CUcontext context) {
    CUresult result = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture != NULL; capture = capture->next) {
        if (capture->origin->context == context) {
            result = capture_ruin(capture->id, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
    }
    return result;
}

CUresult capture_check_legacy_use(CUcontext context, bool ruins) {
    for (CUstream stream = stream_first(); captures != NULL && stream != NULL;
         stream = stream->next) {
        if (stream->capture != NULL && stream->context == context &&
            (stream->flags & CU_STREAM_NON_BLOCKING) == 0) {
            stream->capture->ruined |= ruins;
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        }
    }
    return CUDA_SUCCESS;
}

static CUresult begin(CUstream handle, CUstreamCaptureMode mode, CUgraph graph) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    REQUIRE(stream != stream->context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(stream->capture == NULL, CUDA_ERROR_ILLEGAL_STATE);
    struct capture *capture = sim_alloc(sizeof *capture);
    *capture = (struct capture){.next = captures,
                                .id = ++sim.serial,
                                .origin = stream,
                                .mode = mode,
                                .thread = pthread_self(),
                                .graph = graph ?: graph_create(),
                                .owns_graph = graph == NULL};
    captures = capture;
    stream->capture = capture;
    return CUDA_SUCCESS;
}

/* Edge data is ignored. It can only allow a node to start earlier, and simgpu runs nodes in
 * order. */
static CUresult begin_in(CUstream handle, CUgraph graph, const CUgraphNode *after,
                         const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode) {
    (void)edges;
    TRY(graph_check_dependencies(graph, after, count));
    return begin(handle, mode, graph);
}

static CUresult finish(struct capture *capture, CUgraph *graph) {
    CUstream origin = capture->origin;
    CUresult result = capture->ruined ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    for (CUstream stream = stream_first(); stream != NULL; stream = stream->next) {
        if (stream->capture == capture) {
            if (stream != origin && stream->capture_unjoined && result == CUDA_SUCCESS) {
                result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
            }
            stream->capture = NULL;
            stream->capture_unjoined = false;
        }
    }
    struct capture **link = &captures;
    while (*link != capture) {
        link = &(*link)->next;
    }
    *link = capture->next;
    *graph = result == CUDA_SUCCESS ? capture->graph : NULL;
    if (result != CUDA_SUCCESS && capture->owns_graph) {
        graph_destroy(capture->graph);
    }
    free(capture);
    return result;
}

void capture_abandon(CUstream stream) {
    if (stream->capture != NULL && stream->capture->origin == stream) {
        stream->capture->ruined = true;
        finish(stream->capture, &(CUgraph){NULL});
    }
}

static CUresult end(CUstream handle, CUgraph *graph) {
    CUstream origin = NULL;
    TRY(stream_resolve(handle, &origin));
    struct capture *capture = origin->capture;
    REQUIRE(capture != NULL, CUDA_ERROR_ILLEGAL_STATE);
    REQUIRE(capture->origin == origin, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    REQUIRE(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                pthread_equal(capture->thread, pthread_self()),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    return finish(capture, graph);
}

static CUresult describe(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                         CUgraph *graph, const CUgraphNode **dependencies, size_t *count) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    if (stream == stream->context->legacy) {
        TRY(capture_check_legacy_use(stream->context, false));
    }
    const struct capture *capture = stream->capture;
    *status = capture == NULL   ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->ruined ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id != NULL) {
        *id = capture_id(stream);
    }
    if (graph != NULL) {
        *graph = capture != NULL ? capture->graph : NULL;
    }
    if (dependencies != NULL) {
        *dependencies = NULL;
    }
    if (count != NULL) {
        *count = 0;
    }
    return CUDA_SUCCESS;
}

SIM_STREAM_CALL(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, CUstreamCaptureMode mode),
                begin(stream, mode, NULL))
SIM_STREAM_CALL(cuStreamBeginCaptureToGraph, _ptsz,
                (CUstream stream, CUgraph graph, const CUgraphNode *after,
                 const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode),
                begin_in(stream, graph, after, edges, count, mode))
SIM_STREAM_CALL(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *graph), end(stream, graph))
SIM_STREAM_CALL(cuStreamIsCapturing, _ptsz, (CUstream stream, CUstreamCaptureStatus *status),
                describe(stream, status, NULL, NULL, NULL, NULL))
SIM_STREAM_CALL(cuStreamGetCaptureInfo_v2, _ptsz,
                (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                 const CUgraphNode **dependencies, size_t *count),
                describe(stream, status, id, graph, dependencies, count))

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    SIM_ENTER(NEEDS_INIT | ONLY_POLLS);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
