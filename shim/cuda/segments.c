#include "shim/cuda/segments.h"
#include "core/pager/memory/allocate.h"
#include "core/text.h"
#include "shim/cuda/unmanaged.h"
#include "shim/profiler/profiler.h"

#include <utlist.h>

#define ALIGNMENT (2 * MIB)

/* A mapping may begin and end inside pages that have no frame yet. */
enum { EDGE_PAGES = 2 };

static struct virtual_handle *virtual_handles;
static struct virtual_handle *mapped;
static uint64_t unmapped_bytes[MAX_DEVICES];

bool segments_reserve(CUdeviceptr *address, uint64_t size_bytes, uint64_t alignment) {
    const struct context *context = devices_current_context();
    struct space *space = context != NULL ? process.pager.spaces[context->device] : NULL;
    struct allocation *allocation = NULL;
    if (space == NULL || size_bytes < ALIGNMENT || alignment > ALIGNMENT ||
        allocate_memory(&process.pager, space,
                        (struct request){.size_bytes = size_bytes, .is_sparse = true},
                        &allocation) != STATUS_OK) {
        return false;
    }
    *address = allocation->start;
    return true;
}

static struct allocation *reservation_holding(uint64_t address, uint64_t size_bytes) {
    const struct space *space = pager_space_at(&process.pager, address);
    struct allocation *allocation = NULL;
    DL_FOREACH (space != NULL ? space->allocations : NULL, allocation) {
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
    for (const struct virtual_handle *record = mapped; record != NULL;
         record = record->by_address.next) {
        if (record->address - address < size_bytes) {
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    allocate_free(&process.pager, reservation, NULL, NULL);
    return CUDA_SUCCESS;
}

static bool has_room(int device, uint64_t size_bytes) {
    const struct pages *pages = &process.pager.spaces[device]->pages;
    uint64_t frames = (uint64_t)frames_capacity(&pages->frames, TIER_DEVICE) +
                      frames_capacity(&pages->frames, TIER_HOST);
    return unmapped_bytes[device] + size_bytes <=
           saturating_sub(frames, pages->backed - pages->counts[PAGES_VACANT] + EDGE_PAGES) *
               pages->view.page_bytes;
}

/* PyTorch recovers from a failed create but not from a failed map, so room is checked here. */
CUresult segments_create_handle(CUmemGenericAllocationHandle *handle, uint64_t size_bytes,
                                const CUmemAllocationProp *properties) {
    int device = properties->location.id;
    if (!has_room(device, size_bytes)) {
        pager_review_host_limit(&process.pager);
    }
    struct virtual_handle *record = has_room(device, size_bytes) ? malloc(sizeof *record) : NULL;
    if (record != NULL) {
        *record = (struct virtual_handle){
            .self = record, .properties = *properties, .size_bytes = size_bytes};
        HASH_ADD_PTR(virtual_handles, self, record);
    }
    if (record == NULL || record->hh.tbl == NULL) {
        free(record);
        profiler_refusal(SPENT_HOST_LIMIT, size_bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unmapped_bytes[device] += size_bytes;
    *handle = (uintptr_t)record;
    return CUDA_SUCCESS;
}

struct virtual_handle *segments_find(CUmemGenericAllocationHandle handle) {
    struct virtual_handle *key = (struct virtual_handle *)handle;
    struct virtual_handle *record = NULL;
    HASH_FIND_PTR(virtual_handles, &key, record);
    return record;
}

void segments_release(struct virtual_handle *record) {
    record->released = true;
    if (record->address == 0) {
        unmapped_bytes[record->properties.location.id] -=
            record->real == 0 ? record->size_bytes : 0;
        HASH_DEL(virtual_handles, record);
        free(record);
    }
}

static struct virtual_handle *mapped_at(uint64_t address) {
    struct virtual_handle *record = NULL;
    HASH_FIND(by_address, mapped, &address, sizeof address, record);
    return record;
}

CUresult segments_map(struct virtual_handle *record, uint64_t address, uint64_t size_bytes) {
    struct allocation *reservation = reservation_holding(address, size_bytes);
    if (reservation == NULL || record->address != 0 || record->real != 0 ||
        size_bytes != record->size_bytes || mapped_at(address) != NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    record->address = address;
    HASH_ADD(by_address, mapped, address, sizeof address, record);
    bool listed = record->by_address.tbl != NULL;
    if (!listed ||
        allocate_back(&process.pager, reservation, address, address + size_bytes) != STATUS_OK) {
        if (listed) {
            HASH_DELETE(by_address, mapped, record);
        }
        record->address = 0;
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unmapped_bytes[record->properties.location.id] -= size_bytes;
    budget_charge(&process.run.allocated, size_bytes);
    return CUDA_SUCCESS;
}

CUresult segments_unmap(uint64_t address, uint64_t size_bytes) {
    struct space *space = pager_space_at(&process.pager, address);
    for (uint64_t end = address + size_bytes; address < end;) {
        struct virtual_handle *record = mapped_at(address);
        if (record == NULL || record->size_bytes > end - address) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        allocate_unback(&process.pager, address, address + record->size_bytes);
        process.run.allocated.used_bytes -= record->size_bytes;
        unmapped_bytes[record->properties.location.id] += record->size_bytes;
        HASH_DELETE(by_address, mapped, record);
        address += record->size_bytes;
        record->address = 0;
        if (record->released) {
            segments_release(record);
        }
    }
    allocate_tidy(&process.pager, space, false);
    return CUDA_SUCCESS;
}

CUresult segments_realise(struct virtual_handle *record) {
    int device = record->properties.location.id;
    if (record->address != 0) {
        text_say("an expandable segment under memshim cannot be shared or mapped twice");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (record->real != 0) {
        return CUDA_SUCCESS;
    }
    unmanaged_make_room(device, record->size_bytes);
    CUresult result = REAL(cuMemCreate)(&record->real, record->size_bytes, &record->properties, 0);
    if (result == CUDA_SUCCESS) {
        unmapped_bytes[device] -= record->size_bytes;
        unmanaged_add(~record->real, record->size_bytes, device, NULL);
    }
    return result;
}
