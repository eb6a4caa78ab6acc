#include "shim/cuda/frame_kind.h"

uint64_t frame_granule_bytes(const struct frame_place *place) {
    size_t granule = 0;
    return REAL(cuMemGetAllocationGranularity)(&granule, &place->properties,
                                               CU_MEM_ALLOC_GRANULARITY_MINIMUM) == CUDA_SUCCESS
               ? granule
               : 0;
}

uint64_t frame_kind_granule_bytes(const struct frame_kind *kind) {
    uint64_t largest = frame_granule_bytes(&kind->device);
    for (size_t i = 0; i < kind->host_count && largest != 0; i++) {
        uint64_t granule = frame_granule_bytes(&kind->hosts[i]);
        largest = granule != 0 ? MAX(largest, granule) : 0;
    }
    return largest;
}

CUresult frame_grant(const struct frame_place *place, uint32_t devices, uint64_t address,
                     uint64_t size_bytes) {
    CUmemAccessDesc grants[MAX_DEVICES + 1];
    size_t count = 0;
    for (; devices != 0; devices &= devices - 1) {
        grants[count++] =
            (CUmemAccessDesc){{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = __builtin_ctz(devices)},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    }
    if (place != NULL && place->grants_cpu) {
        grants[count++] =
            (CUmemAccessDesc){place->properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    }
    return REAL(cuMemSetAccess)(address, size_bytes, grants, count);
}
