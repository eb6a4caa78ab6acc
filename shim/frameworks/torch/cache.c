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

/* How many of the innermost stack frames are searched for the allocator. */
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

/* The allocator calls the driver through the CUDA runtime, so the hook's return address alone does
 * not identify the allocator. */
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

/* Asks the pager whether this allocation makes a drop due. NO_DEVICE stands for the device of the
 * current context. */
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

/* A thread that holds the GIL cannot wait for the drop, which needs the GIL. The drop then stays
 * due, and the thread tries again before its next work. */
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

/* By default, PyTorch gives a segment 9/8 of the card's size, rounded up to whole handles. */
static bool has_usual_size(int device, uint64_t segment_bytes, uint64_t handle_bytes) {
    size_t card_bytes = 0;
    return REAL(cuDeviceTotalMem_v2)(&card_bytes, device) == CUDA_SUCCESS &&
           segment_bytes == ROUND_UP(card_bytes + card_bytes / 8, handle_bytes);
}

/* PyTorch reserves a new segment for a tensor that fits in no other segment, and creates all of the
 * tensor's handles before it maps any. PyTorch does not check that the tensor fits the new segment,
 * since a real card would run out of memory first, and some releases crash if they do get that many
 * handles. So the allocation of a tensor that is larger than its segment must fail, as it would
 * without memshim.
 *
 * Older releases ask for no more handles than the segment holds, and then crash. So a tensor that
 * exactly fills a segment of the default size must fail too. No real card could hold such a
 * tensor. */
bool torch_cache_outgrows_segment(int device, uint64_t size_bytes) {
    uint64_t segment_bytes = new_segment_bytes;
    process_lock();
    uint64_t tensor_bytes = segments_unmapped_bytes(device) + size_bytes;
    process_unlock();
    bool fills = tensor_bytes == segment_bytes && has_usual_size(device, segment_bytes, size_bytes);
    return fills || (segment_bytes > 0 && tensor_bytes > segment_bytes);
}

static int (*real_get_properties)(struct cudaDeviceProp *properties, int device);

/* Replaces the allocator's cudaGetDeviceProperties. A segment's address range is 9/8 of the card's
 * reported size, which limits the segment's largest tensor. So once expandable segments are in use,
 * the allocator, and no other caller, is told a size that includes the host limit. The first
 * segment has the ordinary size. If the first tensor is too large for that segment, its allocation
 * fails and PyTorch retries in a second, larger segment. */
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
