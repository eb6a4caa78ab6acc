#include "shim/cuda/segments.h"
#include "core/text.h"
#include "core/work/allocate.h"
#include "shim/cuda/unmanaged.h"
#include "shim/watch/watch.h"

#include <utlist.h>

#define ALIGNMENT (2 * MIB)

/* A mapping may begin and end inside pages that have no frame yet. */
enum { EDGE_PAGES = 2 };

static struct promise *promises;
static struct promise *mapped;
static uint64_t unmapped_bytes[MAX_DEVICES];

bool segments_reserve(CUdeviceptr *address, uint64_t size_bytes, uint64_t alignment) {
    const struct context *context = devices_current_context();
    struct cache *cache = context != NULL ? process.manager.caches[context->device] : NULL;
    struct allocation *allocation = NULL;
    if (cache == NULL || size_bytes < ALIGNMENT || alignment > ALIGNMENT ||
        allocate_memory(&process.manager, cache,
                        (struct request){.size_bytes = size_bytes, .is_sparse = true},
                        &allocation) != STATUS_OK) {
        return false;
    }
    *address = allocation->start;
    return true;
}

static struct allocation *reservation_holding(uint64_t address, uint64_t size_bytes) {
    const struct cache *cache = manager_cache_at(&process.manager, address);
    struct allocation *allocation = NULL;
    DL_FOREACH (cache != NULL ? cache->allocations : NULL, allocation) {
        if (allocation->is_sparse && address >= allocation->start &&
            address + size_bytes <= allocation->start + allocation->size_bytes) {
            break;
        }
    }
    return allocation;
}

CUresult segments_unreserve(uint64_t address, uint64_t size_bytes) {
    struct allocation *reservation = reservation_holding(address, size_bytes);
    if (reservation == NULL || reservation->size_bytes != size_bytes) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    for (const struct promise *promise = mapped; promise != NULL;
         promise = promise->by_address.next) {
        if (promise->address - address < size_bytes) {
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    allocate_free(&process.manager, reservation, NULL, NULL);
    return CUDA_SUCCESS;
}

static bool has_room(int device, uint64_t size_bytes) {
    const struct pages *pages = &process.manager.caches[device]->pages;
    uint64_t frames = (uint64_t)frames_capacity(&pages->frames, TIER_DEVICE) +
                      frames_capacity(&pages->frames, TIER_HOST);
    return unmapped_bytes[device] + size_bytes <=
           saturating_sub(frames, pages->backed - pages->counts[PAGES_VACANT] + EDGE_PAGES) *
               pages->view.page_bytes;
}

/* PyTorch recovers from a failed create but not from a failed map, so room is checked here. */
CUresult segments_promise(CUmemGenericAllocationHandle *handle, uint64_t size_bytes,
                          const CUmemAllocationProp *properties) {
    int device = properties->location.id;
    if (!has_room(device, size_bytes)) {
        manager_review_host_limit(&process.manager);
    }
    struct promise *promise = has_room(device, size_bytes) ? malloc(sizeof *promise) : NULL;
    if (promise != NULL) {
        *promise =
            (struct promise){.self = promise, .properties = *properties, .size_bytes = size_bytes};
        HASH_ADD_PTR(promises, self, promise);
    }
    if (promise == NULL || promise->hh.tbl == NULL) {
        free(promise);
        watch_refusal(SPENT_HOST_LIMIT, size_bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unmapped_bytes[device] += size_bytes;
    *handle = (uintptr_t)promise;
    return CUDA_SUCCESS;
}

struct promise *segments_find(CUmemGenericAllocationHandle handle) {
    struct promise *key = (struct promise *)handle;
    struct promise *promise = NULL;
    HASH_FIND_PTR(promises, &key, promise);
    return promise;
}

void segments_release(struct promise *promise) {
    promise->released = true;
    if (promise->address == 0) {
        unmapped_bytes[promise->properties.location.id] -=
            promise->real == 0 ? promise->size_bytes : 0;
        HASH_DEL(promises, promise);
        free(promise);
    }
}

static struct promise *mapped_at(uint64_t address) {
    struct promise *promise = NULL;
    HASH_FIND(by_address, mapped, &address, sizeof address, promise);
    return promise;
}

CUresult segments_map(struct promise *promise, uint64_t address, uint64_t size_bytes) {
    struct allocation *reservation = reservation_holding(address, size_bytes);
    if (reservation == NULL || promise->address != 0 || promise->real != 0 ||
        size_bytes != promise->size_bytes || mapped_at(address) != NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    promise->address = address;
    HASH_ADD(by_address, mapped, address, sizeof address, promise);
    bool listed = promise->by_address.tbl != NULL;
    if (!listed ||
        allocate_back(&process.manager, reservation, address, address + size_bytes) != STATUS_OK) {
        if (listed) {
            HASH_DELETE(by_address, mapped, promise);
        }
        promise->address = 0;
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unmapped_bytes[promise->properties.location.id] -= size_bytes;
    budget_charge(&process.run.allocated, size_bytes);
    return CUDA_SUCCESS;
}

CUresult segments_unmap(uint64_t address, uint64_t size_bytes) {
    struct cache *cache = manager_cache_at(&process.manager, address);
    for (uint64_t end = address + size_bytes; address < end;) {
        struct promise *promise = mapped_at(address);
        if (promise == NULL || promise->size_bytes > end - address) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        allocate_unback(&process.manager, address, address + promise->size_bytes);
        process.run.allocated.used_bytes -= promise->size_bytes;
        unmapped_bytes[promise->properties.location.id] += promise->size_bytes;
        HASH_DELETE(by_address, mapped, promise);
        address += promise->size_bytes;
        promise->address = 0;
        if (promise->released) {
            segments_release(promise);
        }
    }
    allocate_tidy(&process.manager, cache, false);
    return CUDA_SUCCESS;
}

CUresult segments_realise(struct promise *promise) {
    int device = promise->properties.location.id;
    if (promise->address != 0) {
        text_say("an expandable segment under memshim cannot be shared or mapped twice");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (promise->real != 0) {
        return CUDA_SUCCESS;
    }
    unmanaged_make_room(device, promise->size_bytes);
    CUresult result =
        REAL(cuMemCreate)(&promise->real, promise->size_bytes, &promise->properties, 0);
    if (result == CUDA_SUCCESS) {
        unmapped_bytes[device] -= promise->size_bytes;
        unmanaged_add(~promise->real, promise->size_bytes, device, NULL);
    }
    return result;
}
