#include "shim/cuda/probe/frame_kind.h"

#include <unistd.h>

/* cuMemSetAccess has been seen to return CUDA_ERROR_NOT_READY while other threads use the card, and
 * to succeed when it is called again. A page cannot be used until the call succeeds, so the call is
 * retried with exponential back-off for about a minute. */
enum { FIRST_PAUSE_US = 10, LONGEST_PAUSE_US = 10000, MOST_RETRIES = 6000 };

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
    CUresult result = REAL(cuMemSetAccess)(address, size_bytes, grants, count);
    unsigned pause_us = FIRST_PAUSE_US;
    for (int retries = 0; result == CUDA_ERROR_NOT_READY && retries < MOST_RETRIES; retries++) {
        usleep(pause_us);
        pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US);
        result = REAL(cuMemSetAccess)(address, size_bytes, grants, count);
    }
    return result;
}
