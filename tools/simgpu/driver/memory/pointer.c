/* Pointer queries. For memory mapped with cuMemMap, simgpu gives the least helpful answers that the
 * real driver may give: the context is NULL, the range covers only one handle's mapping, and a host
 * frame has the memory type "host". */
#include "memory/space.h"

static bool cpu_can_touch(const struct mapping *mapping) {
    return mapping->kind == MAPPING_MANAGED || mapping->kind == MAPPING_PINNED ||
           mapping->kind == MAPPING_REGISTERED;
}

static unsigned memory_type(const struct mapping *mapping) {
    bool on_host = mapping->store->location == HOST && mapping->kind != MAPPING_MANAGED;
    return on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

/* A pool's memory is on the pool's device, whichever context was current when it was allocated. */
static int ordinal(const struct mapping *mapping) {
    bool is_pools = mapping->kind == MAPPING_POOLED || mapping->kind == MAPPING_GRAPH;
    return mapping->context != NULL && !is_pools ? mapping->context->device
                                                 : MAX(mapping->store->location, 0);
}

#define ANSWER(type, expression)                         \
    *(type *)value = mapping != NULL ? (expression) : 0; \
    return CUDA_SUCCESS

static CUresult answer(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    const struct mapping *mapping = space_find(address);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        ANSWER(CUcontext, mapping->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        ANSWER(unsigned, memory_type(mapping));
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        ANSWER(CUdeviceptr, address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        ANSWER(CUdeviceptr, cpu_can_touch(mapping) ? address : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        ANSWER(unsigned long long, mapping->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        ANSWER(unsigned, mapping->kind == MAPPING_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        ANSWER(int, ordinal(mapping));
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        ANSWER(CUdeviceptr, mapping->start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        ANSWER(size_t, mapping->size_bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED:
        ANSWER(unsigned, 1);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        ANSWER(unsigned, mapping->kind == MAPPING_PLAIN);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        ANSWER(CUmemoryPool, mapping->pool);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    SIM_ENTER(NEEDS_INIT);
    const struct mapping *mapping = space_find(address);
    REQUIRE(mapping != NULL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || cpu_can_touch(mapping),
            CUDA_ERROR_INVALID_VALUE);
    return answer(value, attribute, address);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
    SIM_ENTER(NEEDS_INIT);
    for (unsigned i = 0; i < count; i++) {
        TRY(answer(values[i], attributes[i], address));
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address) {
    SIM_ENTER(NEEDS_CONTEXT);
    const struct mapping *mapping = space_find(address);
    REQUIRE(value != NULL && mapping != NULL && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
            CUDA_ERROR_INVALID_VALUE);
    return mapping->kind == MAPPING_VIRTUAL ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size_bytes, CUdeviceptr address) {
    SIM_ENTER(NEEDS_CONTEXT);
    const struct mapping *mapping = space_find(address);
    REQUIRE(mapping != NULL, CUDA_ERROR_NOT_FOUND);
    if (start != NULL) {
        *start = mapping->start;
    }
    if (size_bytes != NULL) {
        *size_bytes = mapping->size_bytes;
    }
    return CUDA_SUCCESS;
}
