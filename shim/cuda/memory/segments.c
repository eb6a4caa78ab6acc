#include "shim/cuda/memory/segments.h"
#include "core/text.h"
#include "shim/cuda/device/host_frames.h"
#include "shim/cuda/memory/handles.h"
#include "shim/cuda/memory/memory.h"
#include "shim/profiler/profiler.h"

#define ALIGNMENT (2 * MIB)

/* A mapping may begin and end in the middle of pages that have no frame yet, so it may need this
 * many pages beyond its size. */
enum { EDGE_PAGES = 2 };

static struct virtual_handle *virtual_handles;
static struct ranges mapped;
static uint64_t unmapped_bytes[MAX_DEVICES];

bool segments_reserve_unlocking(CUdeviceptr *address, uint64_t size_bytes, uint64_t alignment) {
    ASSERT_LOCKED();
    const struct context *context = contexts_current_unlocking();
    uint64_t start = 0;
    if (context == NULL || !pager_manages(process.pager, context->device) ||
        size_bytes < ALIGNMENT || alignment > ALIGNMENT ||
        pager_allocate_unlocking(
            process.pager,
            (struct allocation_request){context->device, size_bytes, .is_sparse = true},
            &start) != STATUS_OK) {
        return false;
    }
    *address = start;
    return true;
}

static bool find_sparse(uint64_t address, uint64_t size_bytes, struct allocation_facts *sparse) {
    return pager_find_sparse(process.pager, address, sparse) &&
           size_bytes <= sparse->start + sparse->size_bytes - address;
}

CUresult segments_unreserve(uint64_t address, uint64_t size_bytes, enum free_cause cause) {
    ASSERT_LOCKED();
    struct allocation_facts sparse;
    if (!find_sparse(address, size_bytes, &sparse) || sparse.size_bytes != size_bytes) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    const struct range *next = ranges_from(&mapped, address);
    if (next != NULL && next->start < address + size_bytes) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    pager_cede(process.pager, address, false);
    pager_free(process.pager, address, NULL, NULL, cause);
    return CUDA_SUCCESS;
}

uint64_t segments_unmapped_bytes(int device) {
    ASSERT_LOCKED();
    return unmapped_bytes[device];
}

static bool has_room(int device, uint64_t size_bytes) {
    struct device_facts facts = pager_device_facts(process.pager, device);
    return unmapped_bytes[device] + size_bytes <=
               saturating_sub(facts.unused_bytes, EDGE_PAGES * facts.page_bytes) &&
           pager_claim_room(process.pager, device,
                            unmapped_bytes[device] + size_bytes + EDGE_PAGES * facts.page_bytes);
}

/* PyTorch recovers from a failed cuMemCreate but not from a failed cuMemMap, so the check for room
 * is made here. */
CUresult segments_create_handle_unlocking(CUmemGenericAllocationHandle *handle, uint64_t size_bytes,
                                          const CUmemAllocationProp *properties) {
    ASSERT_LOCKED();
    int device = properties->location.id;
    if (!has_room(device, size_bytes)) {
        pager_review_host_limit(process.pager);
    }
    uint64_t since_ns = 0;
    while (host_frames_await_ranks_unlocking(&since_ns, !has_room(device, size_bytes))) {
    }
    struct virtual_handle *record = has_room(device, size_bytes) ? malloc(sizeof *record) : NULL;
    if (record != NULL) {
        *record = (struct virtual_handle){
            .self = record, .properties = *properties, .size_bytes = size_bytes};
        HASH_ADD_PTR(virtual_handles, self, record);
    }
    if (record == NULL || record->hh.tbl == NULL) {
        free(record);
        profiler_refusal(memory_budget_spent(device), size_bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unmapped_bytes[device] += size_bytes;
    *handle = (uintptr_t)record;
    return CUDA_SUCCESS;
}

struct virtual_handle *segments_find(CUmemGenericAllocationHandle handle) {
    ASSERT_LOCKED();
    struct virtual_handle *key = (struct virtual_handle *)handle;
    struct virtual_handle *record = NULL;
    HASH_FIND_PTR(virtual_handles, &key, record);
    return record;
}

void segments_release(struct virtual_handle *record) {
    ASSERT_LOCKED();
    record->released = true;
    if (record->start == 0) {
        unmapped_bytes[record->properties.location.id] -=
            record->real == 0 ? record->size_bytes : 0;
        HASH_DEL(virtual_handles, record);
        free(record);
    }
}

bool segments_find_mapping(uint64_t address, uint64_t *start, uint64_t *end) {
    ASSERT_LOCKED();
    const struct range *range = ranges_find(&mapped, address);
    if (range != NULL) {
        *start = range->start;
        *end = range->end;
    }
    return range != NULL;
}

static void forget_mapping(struct virtual_handle *record) {
    ranges_remove(&mapped, &record->range);
    record->start = record->end = 0;
    if (record->released) {
        segments_release(record);
    }
}

CUresult segments_map_unlocking(struct virtual_handle *record, uint64_t address,
                                uint64_t size_bytes) {
    ASSERT_LOCKED();
    const struct range *next = ranges_from(&mapped, address);
    if (!find_sparse(address, size_bytes, &(struct allocation_facts){0}) || record->start != 0 ||
        record->real != 0 || size_bytes != record->size_bytes ||
        (next != NULL && next->start < address + size_bytes)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    record->start = address;
    record->end = address + size_bytes;
    ranges_add(&mapped, &record->range);
    if (pager_back_unlocking(process.pager, address, address + size_bytes) != STATUS_OK) {
        forget_mapping(record);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unmapped_bytes[record->properties.location.id] -= size_bytes;
    profiler_count_bytes((int64_t)size_bytes, false);
    return CUDA_SUCCESS;
}

CUresult segments_unmap_unlocking(uint64_t address, uint64_t size_bytes, enum free_cause cause) {
    ASSERT_LOCKED();
    int device = pager_device_at(process.pager, address);
    for (uint64_t end = address + size_bytes; address < end;) {
        struct virtual_handle *record = (struct virtual_handle *)ranges_find(&mapped, address);
        if (record == NULL || record->start != address || record->end > end) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        pager_unback(process.pager, address, record->end, cause);
        profiler_count_bytes(-(int64_t)record->size_bytes, false);
        unmapped_bytes[record->properties.location.id] += record->size_bytes;
        address = record->end;
        forget_mapping(record);
    }
    if (cause == FREE_BY_PROGRAM) {
        pager_decay_now_unlocking(process.pager, device, DECAY_AFTER_FREE);
    }
    return CUDA_SUCCESS;
}

static CUresult realise(struct virtual_handle *record) {
    int device = record->properties.location.id;
    if (record->start != 0) {
        text_say("memshim cannot share one of PyTorch's expandable segments, or map it at a second "
                 "address. Set expandable_segments:False in PYTORCH_CUDA_ALLOC_CONF");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (record->real != 0) {
        return CUDA_SUCCESS;
    }
    CUresult result = REAL(cuMemCreate)(&record->real, record->size_bytes, &record->properties, 0);
    if (result == CUDA_SUCCESS) {
        unmapped_bytes[device] -= record->size_bytes;
        handles_created(record->real, record->size_bytes, device);
    }
    return result;
}

CUresult segments_realise_unlocking(CUmemGenericAllocationHandle *handle) {
    ASSERT_LOCKED();
    struct virtual_handle *record = segments_find(*handle);
    if (record == NULL) {
        return CUDA_SUCCESS;
    }
    if (record->start == 0 && record->real == 0) {
        pager_make_room_unlocking(process.pager, record->properties.location.id,
                                  record->size_bytes);
    }
    record = segments_find(*handle);
    CUresult result = record != NULL ? realise(record) : CUDA_ERROR_INVALID_VALUE;
    *handle = record != NULL ? record->real : 0;
    return result;
}
