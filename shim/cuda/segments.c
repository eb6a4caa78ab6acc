#include "shim/cuda/segments.h"
#include "core/text.h"
#include "shim/cuda/unmanaged.h"
#include "shim/profiler/profiler.h"

#define ALIGNMENT (2 * MIB)

/* A mapping may begin and end inside pages that have no frame yet. */
enum { EDGE_PAGES = 2 };

static struct virtual_handle *virtual_handles;
static struct virtual_handle *mapped;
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

static bool find_reservation(uint64_t address, uint64_t size_bytes,
                             struct allocation_facts *reservation) {
    return pager_find_reservation(process.pager, address, reservation) &&
           size_bytes <= reservation->start + reservation->size_bytes - address;
}

CUresult segments_unreserve(uint64_t address, uint64_t size_bytes) {
    ASSERT_LOCKED();
    struct allocation_facts reservation;
    if (!find_reservation(address, size_bytes, &reservation) ||
        reservation.size_bytes != size_bytes) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    for (const struct virtual_handle *record = mapped; record != NULL;
         record = record->by_address.next) {
        if (record->address - address < size_bytes) {
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    pager_free(process.pager, address, NULL, NULL);
    return CUDA_SUCCESS;
}

static bool has_room(int device, uint64_t size_bytes) {
    struct device_facts facts = pager_device_facts(process.pager, device);
    return unmapped_bytes[device] + size_bytes <=
           saturating_sub(facts.unused_bytes, EDGE_PAGES * facts.page_bytes);
}

/* PyTorch recovers from a failed create but not from a failed map, so room is checked here. */
CUresult segments_create_handle(CUmemGenericAllocationHandle *handle, uint64_t size_bytes,
                                const CUmemAllocationProp *properties) {
    ASSERT_LOCKED();
    int device = properties->location.id;
    if (!has_room(device, size_bytes)) {
        pager_review_host_limit(process.pager);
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
    ASSERT_LOCKED();
    struct virtual_handle *key = (struct virtual_handle *)handle;
    struct virtual_handle *record = NULL;
    HASH_FIND_PTR(virtual_handles, &key, record);
    return record;
}

void segments_release(struct virtual_handle *record) {
    ASSERT_LOCKED();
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

CUresult segments_map_unlocking(struct virtual_handle *record, uint64_t address,
                                uint64_t size_bytes) {
    ASSERT_LOCKED();
    if (!find_reservation(address, size_bytes, &(struct allocation_facts){0}) ||
        record->address != 0 || record->real != 0 || size_bytes != record->size_bytes ||
        mapped_at(address) != NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    record->address = address;
    HASH_ADD(by_address, mapped, address, sizeof address, record);
    bool listed = record->by_address.tbl != NULL;
    if (!listed ||
        pager_back_unlocking(process.pager, address, address + size_bytes) != STATUS_OK) {
        if (listed) {
            HASH_DELETE(by_address, mapped, record);
        }
        record->address = 0;
        if (record->released) {
            segments_release(record);
        }
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unmapped_bytes[record->properties.location.id] -= size_bytes;
    profiler_count_bytes((int64_t)size_bytes, false);
    return CUDA_SUCCESS;
}

CUresult segments_unmap_unlocking(uint64_t address, uint64_t size_bytes) {
    ASSERT_LOCKED();
    int device = pager_device_at(process.pager, address);
    for (uint64_t end = address + size_bytes; address < end;) {
        struct virtual_handle *record = mapped_at(address);
        if (record == NULL || record->size_bytes > end - address) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        pager_unback(process.pager, address, address + record->size_bytes);
        profiler_count_bytes(-(int64_t)record->size_bytes, false);
        unmapped_bytes[record->properties.location.id] += record->size_bytes;
        HASH_DELETE(by_address, mapped, record);
        address += record->size_bytes;
        record->address = 0;
        if (record->released) {
            segments_release(record);
        }
    }
    pager_tidy_unlocking(process.pager, device, false);
    return CUDA_SUCCESS;
}

static CUresult realise(struct virtual_handle *record) {
    int device = record->properties.location.id;
    if (record->address != 0) {
        text_say("an expandable segment under memshim cannot be shared or mapped twice");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (record->real != 0) {
        return CUDA_SUCCESS;
    }
    CUresult result = REAL(cuMemCreate)(&record->real, record->size_bytes, &record->properties, 0);
    if (result == CUDA_SUCCESS) {
        unmapped_bytes[device] -= record->size_bytes;
        unmanaged_add(~record->real, record->size_bytes, device, NULL);
    }
    return result;
}

CUresult segments_realise_unlocking(CUmemGenericAllocationHandle *handle) {
    ASSERT_LOCKED();
    struct virtual_handle *record = segments_find(*handle);
    if (record == NULL) {
        return CUDA_SUCCESS;
    }
    if (record->address == 0 && record->real == 0) {
        pager_make_room_unlocking(process.pager, record->properties.location.id,
                                  record->size_bytes);
    }
    record = segments_find(*handle);
    CUresult result = record != NULL ? realise(record) : CUDA_ERROR_INVALID_VALUE;
    *handle = record != NULL ? record->real : 0;
    return result;
}
