#include "shim/cuda/context/bounce.h"

#include <utlist.h>

static struct bounce *bounces;

static CUresult create(struct bounce **created, const struct context *context,
                       uint64_t size_bytes) {
    CUdeviceptr address = 0;
    struct bounce *bounce = malloc(sizeof *bounce);
    CUresult result = bounce != NULL && !process_may_ruin_capture()
                          ? REAL(cuMemAlloc_v2)(&address, size_bytes)
                          : CUDA_ERROR_OUT_OF_MEMORY;
    if (result != CUDA_SUCCESS) {
        free(bounce);
        return result;
    }
    *bounce = (struct bounce){.context = context, .address = address, .size_bytes = size_bytes};
    LL_PREPEND(bounces, bounce);
    *created = bounce;
    return CUDA_SUCCESS;
}

void bounce_prepare(const struct context *context) {
    ASSERT_LOCKED();
    create(&(struct bounce *){NULL}, context, BOUNCE_BYTES);
}

static bool is_taken(const struct bounce *bounce) {
    return __atomic_load_n(&bounce->is_taken, __ATOMIC_ACQUIRE);
}

/* The destructor of the user object. The driver calls this function on a thread of its own, once no
 * graph or graph launch refers to the buffer. */
static void release_from_graph(void *bounce) {
    __atomic_store_n(&((struct bounce *)bounce)->is_taken, false, __ATOMIC_RELEASE);
}

/* Attaches a CUDA user object to the graph that is being captured, so that the buffer is released
 * when the graph is destroyed. If the object cannot be attached, the buffer is never reused. */
static void attach_to_graph(struct bounce *bounce, CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = NULL;
    CUuserObject object = NULL;
    if (REAL(cuStreamGetCaptureInfo_v2)(stream, &status, NULL, &graph, NULL, NULL) ==
            CUDA_SUCCESS &&
        REAL(cuUserObjectCreate)(&object, bounce, release_from_graph, 1,
                                 CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) == CUDA_SUCCESS) {
        REAL(cuGraphRetainUserObject)(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    }
}

/* Returns a buffer that can be reused, or NULL. A graph may be launched on any stream, so a capture
 * can take a buffer only if all the work that used the buffer is done. */
static struct bounce *find(const struct stream *stream, uint64_t size_bytes, bool is_captured) {
    struct bounce *bounce = bounces;
    while (bounce != NULL &&
           (bounce->context != stream->context || is_taken(bounce) ||
            bounce->size_bytes < size_bytes || bounce->size_bytes > 2 * size_bytes ||
            (bounce->seq > pager_work_count(process.pager).done_seq &&
             (is_captured || bounce->stream != stream)))) {
        bounce = bounce->next;
    }
    return bounce;
}

CUresult bounce_take(struct bounce **bounce, const struct stream *stream, uint64_t size_bytes,
                     bool is_captured) {
    ASSERT_LOCKED();
    size_bytes = is_captured ? MIN(size_bytes, BOUNCE_BYTES) : BOUNCE_BYTES;
    if ((*bounce = find(stream, size_bytes, is_captured)) == NULL) {
        pager_poll(process.pager);
        *bounce = find(stream, size_bytes, is_captured);
    }
    CUresult result = *bounce != NULL ? CUDA_SUCCESS : create(bounce, stream->context, size_bytes);
    if (*bounce != NULL) {
        (*bounce)->stream = stream;
        __atomic_store_n(&(*bounce)->is_taken, true, __ATOMIC_RELAXED);
    }
    if (*bounce != NULL && is_captured) {
        attach_to_graph(*bounce, stream->handle);
    }
    return result;
}

void bounce_give(struct bounce *bounce) {
    ASSERT_LOCKED();
    bounce->seq = pager_work_count(process.pager).seq;
    __atomic_store_n(&bounce->is_taken, false, __ATOMIC_RELAXED);
}

/* The driver frees the device memory along with the context. The record of a buffer that is still
 * taken must stay, because release_from_graph will write to it later. */
void bounce_forget_context(const struct context *context) {
    ASSERT_LOCKED();
    for (struct bounce **link = &bounces; *link != NULL;) {
        struct bounce *bounce = *link;
        bounce->context = bounce->context == context ? NULL : bounce->context;
        if (bounce->context == NULL && !is_taken(bounce)) {
            *link = bounce->next;
            free(bounce);
        } else {
            link = &bounce->next;
        }
    }
}
