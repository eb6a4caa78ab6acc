#include "shim/frameworks/torch/cache.h"

#include "core/text.h"
#include "shim/cuda/context/contexts.h"
#include "shim/cuda/memory/segments.h"
#include "shim/frameworks/torch/flush.h"
#include "shim/lookup/links.h"
#include "shim/profiler/stacks.h"

#include <driver_types.h>
#include <string.h>

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

#define ALLOCATOR_LIBRARY "libc10_cuda"

enum { CALLER_FRAMES = 14 };

static bool has_tensors, has_segments;

_Thread_local bool torch_cache_is_drop_due __attribute__((tls_model("initial-exec")));
/* The size of the expandable segment whose addresses this thread has just asked for, until the
 * thread maps something in it; otherwise 0. */
static _Thread_local uint64_t new_segment_bytes __attribute__((tls_model("initial-exec")));

void torch_cache_tensor_born(void) {
    if (!LOAD(has_tensors)) {
        STORE(has_tensors, true);
    }
}

bool torch_cache_is_caller(const void *code) {
    return driver_is_in_library(code, ALLOCATOR_LIBRARY);
}

/* The allocator calls the driver through the runtime, so it is not the direct caller. */
bool torch_cache_is_on_stack(void) {
    struct stack stack;
    stacks_capture(&stack);
    for (size_t i = 0; i < MIN(stack.count, CALLER_FRAMES); i++) {
        if (torch_cache_is_caller(stack.frames[i])) {
            return true;
        }
    }
    return false;
}

/* With NO_DEVICE, the allocation is on the current context's device. */
static void consider_drop(int device, uint64_t size_bytes) {
    if (torch_cache_is_drop_due || thread.submissions > 0) {
        return;
    }
    process_lock();
    const struct context *context = contexts_current_unlocking();
    device = device == NO_DEVICE && context != NULL ? context->device : device;
    torch_cache_is_drop_due =
        pager_manages(process.pager, device) &&
        pager_plan_cache_drop(process.pager, device, size_bytes + segments_unmapped_bytes(device));
    process_unlock();
}

void torch_cache_before_allocation(uint64_t size_bytes) {
    if (process_manages() && LOAD(has_tensors) && torch_cache_is_on_stack()) {
        consider_drop(NO_DEVICE, size_bytes);
    }
}

void torch_cache_before_handle(int device, uint64_t size_bytes) {
    consider_drop(device, size_bytes);
}

/* A thread that holds the GIL cannot wait for the drop, so it tries again before its next work. */
void torch_cache_drop(void) {
    if (!process_manages() || thread.submissions > 0 || torch_flush_would_wait_for_caller()) {
        return;
    }
    torch_cache_is_drop_due = false;
    process_lock();
    bool is_safe = pager_wait_for_cache_drop_unlocking(process.pager);
    process_unlock();
    if (is_safe && torch_flush()) {
        DEBUG("PyTorch has emptied its cache");
    }
    process_lock();
    pager_end_cache_drop(process.pager);
    process_unlock();
}

void torch_cache_reserved(uint64_t size_bytes) {
    new_segment_bytes = size_bytes;
    STORE(has_segments, true);
}

void torch_cache_forget_new_segment(void) {
    new_segment_bytes = 0;
}

/* Unless it is told otherwise, PyTorch gives a segment 9/8 of the card's size, in whole handles. */
static bool has_usual_size(int device, uint64_t segment_bytes, uint64_t handle_bytes) {
    size_t card_bytes = 0;
    return REAL(cuDeviceTotalMem_v2)(&card_bytes, device) == CUDA_SUCCESS &&
           segment_bytes == ROUND_UP(card_bytes + card_bytes / 8, handle_bytes);
}

/* PyTorch reserves a new segment for a tensor that fits in no other, and makes all of the tensor's
 * handles before it maps any. It does not check that the tensor fits the new segment, since no card
 * would give so many handles, and some releases crash if they get them. So the allocation of a
 * tensor that is larger than its segment fails, as it would on the card. Older releases ask for no
 * more handles than the segment holds, and then crash. So a tensor may not fill a segment of the
 * usual size either, which no card could do. */
bool torch_cache_outgrows_segment(int device, uint64_t size_bytes) {
    uint64_t segment_bytes = new_segment_bytes;
    process_lock();
    uint64_t tensor_bytes = segments_unmapped_bytes(device) + size_bytes;
    process_unlock();
    bool fills = tensor_bytes == segment_bytes && has_usual_size(device, segment_bytes, size_bytes);
    return fills || (segment_bytes > 0 && tensor_bytes > segment_bytes);
}

static int (*real_get_properties)(struct cudaDeviceProp *properties, int device);

/* A segment reserves 9/8 of the card's size, which bounds its largest tensor. Once segments are in
 * use, the allocator alone is told of the host as well. A first tensor that is too large fails in
 * the first segment, and is tried again in a second. */
static int get_properties(struct cudaDeviceProp *properties, int device) {
    int result = LOAD(real_get_properties)(properties, device);
    if (result == 0 && LOAD(has_segments) && process.options.advertise == ADVERTISE_AUTO &&
        process_manages()) {
        process_lock();
        properties->totalGlobalMem += pager_host_budget(process.pager).limit_bytes;
        process_unlock();
    }
    return result;
}

bool torch_cache_watches(const char *symbol) {
    return strncmp(symbol, "cudaGetDeviceProperties", strlen("cudaGetDeviceProperties")) == 0;
}

bool torch_cache_watches_in(const char *library) {
    return strncmp(library, ALLOCATOR_LIBRARY, strlen(ALLOCATOR_LIBRARY)) == 0;
}

void torch_cache_intercept(void **slot, void *target) {
    if (target != NULL && target != get_properties) {
        STORE(real_get_properties, target);
        links_redirect(slot, get_properties);
    }
}
