#include "shim/frameworks/torch_cache.h"

#include "core/text.h"
#include "shim/cuda/contexts.h"
#include "shim/cuda/segments.h"
#include "shim/cuda/thread.h"
#include "shim/lookup/links.h"
#include "shim/profiler/stacks.h"

#include <driver_types.h>
#include <string.h>

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

enum { CALLER_FRAMES = 12, CACHING_SITES = 4, POOL_MAKERS = 4 };

static bool has_tensors, has_pools;
static const void *caching_sites[CACHING_SITES];
static uint64_t reservation_bytes; /* of the latest */
/* Where this thread's latest allocation came from, until its next tensor. */
static _Thread_local const void *latest_site __attribute__((tls_model("initial-exec")));

bool torch_cache_is_caller(const void *code) {
    return driver_is_in_library(code, "libc10_cuda");
}

static const void *find_site(void) {
    struct stack stack;
    stacks_capture(&stack);
    for (size_t i = 0; i < MIN(stack.count, CALLER_FRAMES); i++) {
        if (torch_cache_is_caller(stack.frames[i])) {
            return stack.frames[i];
        }
    }
    return NULL;
}

/* Its place in the table, or the first that is free. */
static const void **place_of(const void *site) {
    const void **place = caching_sites;
    while (place < caching_sites + CACHING_SITES - 1 && LOAD(*place) != NULL &&
           LOAD(*place) != site) {
        place++;
    }
    return place;
}

void torch_cache_tensor_born(uint64_t address) {
    if (latest_site != NULL && address == thread.latest_allocation) {
        STORE(*place_of(latest_site), latest_site);
    }
    latest_site = NULL;
    thread.drops_cache = false;
    if (!LOAD(has_tensors)) {
        STORE(has_tensors, true);
    }
}

static bool refuses(int device, uint64_t size_bytes) {
    if (thread.drops_cache || thread.submissions > 0 || LOAD(has_pools)) {
        return false;
    }
    process_lock();
    const struct context *context = contexts_current_unlocking();
    device = device == NO_DEVICE && context != NULL ? context->device : device;
    thread.drops_cache = pager_manages(process.pager, device) &&
                         pager_prefers_empty_cache_unlocking(
                             process.pager, device, size_bytes + segments_unmapped_bytes(device));
    process_unlock();
    if (thread.drops_cache) {
        DEBUG("refusing %s, so that PyTorch empties its cache", text_size(size_bytes).text);
    }
    return thread.drops_cache;
}

bool torch_cache_refuses(uint64_t size_bytes) {
    if (!LOAD(has_tensors) || !process_manages()) {
        return false;
    }
    latest_site = find_site();
    return latest_site != NULL && LOAD(*place_of(latest_site)) == latest_site &&
           refuses(NO_DEVICE, size_bytes);
}

/* PyTorch makes all of a tensor's handles before it maps any. A tensor that outgrows its segment
 * crashes some releases, since no card would give so many. */
bool torch_cache_refuses_handle(int device, uint64_t size_bytes) {
    process_lock();
    bool outgrows = segments_unmapped_bytes(device) + size_bytes >= LOAD(reservation_bytes);
    process_unlock();
    return outgrows || refuses(device, size_bytes);
}

void torch_cache_reserved(uint64_t size_bytes) {
    STORE(reservation_bytes, size_bytes);
}

static int (*real_get_properties)(struct cudaDeviceProp *properties, int device);

/* A segment reserves 9/8 of the card's size, which bounds its largest tensor. Once segments are in
 * use, the allocator alone is told of the host as well. A first tensor that is too large fails in
 * the first segment, and is tried again in a second. */
static int get_properties(struct cudaDeviceProp *properties, int device) {
    int result = LOAD(real_get_properties)(properties, device);
    if (result == 0 && LOAD(reservation_bytes) > 0 && process.options.advertise == ADVERTISE_AUTO &&
        process_manages()) {
        process_lock();
        properties->totalGlobalMem += pager_host_budget(process.pager).limit_bytes;
        process_unlock();
    }
    return result;
}

/* A maker takes at most six words, and may return an id of two. */
struct pool_id {
    uint64_t words[2];
};
typedef struct pool_id pool_maker(long a, long b, long c, long d, long e, long f);

static pool_maker *real_makers[POOL_MAKERS];

#define DEFINE_MAKER(number)                                                                   \
    static struct pool_id make_pool_##number(long a, long b, long c, long d, long e, long f) { \
        STORE(has_pools, true);                                                                \
        return LOAD(real_makers[number])(a, b, c, d, e, f);                                    \
    }

DEFINE_MAKER(0)
DEFINE_MAKER(1)
DEFINE_MAKER(2)
DEFINE_MAKER(3)

static bool is_properties(const char *symbol) {
    return strncmp(symbol, "cudaGetDeviceProperties", strlen("cudaGetDeviceProperties")) == 0;
}

/* MemPool's constructors and graph_pool_handle, which have been in both namespaces. */
bool torch_cache_watches(const char *symbol) {
    bool is_cuda = strncmp(symbol, "_ZN2at4cuda", strlen("_ZN2at4cuda")) == 0 ||
                   strncmp(symbol, "_ZN3c104cuda", strlen("_ZN3c104cuda")) == 0;
    return is_properties(symbol) || (is_cuda && (strstr(symbol, "cuda7MemPoolC") != NULL ||
                                                 strstr(symbol, "17graph_pool_handle") != NULL));
}

/* libtorch_cuda makes a pool for each capture, during which nothing is refused anyway. */
bool torch_cache_watches_in(const char *library, const char *symbol) {
    return is_properties(symbol) ? strncmp(library, "libc10_cuda", strlen("libc10_cuda")) == 0
                                 : strncmp(library, "libtorch_cuda", strlen("libtorch_cuda")) != 0;
}

static bool intercept_maker(void **slot, void *target) {
    static pool_maker *const makers[POOL_MAKERS] = {make_pool_0, make_pool_1, make_pool_2,
                                                    make_pool_3};
    for (size_t i = 0; i < POOL_MAKERS; i++) {
        pool_maker *held = NULL;
        if (target == makers[i]) {
            return true;
        }
        if (__atomic_compare_exchange_n(&real_makers[i], &held, target, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE) ||
            held == target) {
            return links_redirect(slot, makers[i]);
        }
    }
    return false;
}

void torch_cache_intercept(const char *symbol, void **slot, void *target) {
    if (target == NULL || target == get_properties) {
        return;
    }
    if (is_properties(symbol)) {
        STORE(real_get_properties, target);
        links_redirect(slot, get_properties);
    } else if (!intercept_maker(slot, target)) {
        STORE(has_pools, true);
    }
}
