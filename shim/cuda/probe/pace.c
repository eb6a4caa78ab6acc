#include "shim/cuda/probe/pace.h"
#include "shim/cuda/kernels/copy_kernel.h"

#include <float.h>

enum { ROUNDS = 5, KERNEL_ROUNDS = 2 };

#define MOST_KIB 1e6F

static bool works(CUresult result) {
    return result == CUDA_SUCCESS;
}

/* Records the second event, and lowers `*shortest_ms` to the time since the first event. Returns
 * false on failure. The GPU has no other work, so that time includes the host's calls between the
 * events. */
static bool keep_shortest(CUevent events[2], float *shortest_ms) {
    float ms = 0;
    bool is_timed = works(REAL(cuEventRecord)(events[1], NULL)) &&
                    works(REAL(cuCtxSynchronize)()) &&
                    works(REAL(cuEventElapsedTime)(&ms, events[0], events[1])) && ms > 0;
    *shortest_ms = MIN(*shortest_ms, ms);
    return is_timed;
}

uint32_t pace_remap_kib(const struct frame_place *place, int device, CUdeviceptr host_page,
                        uint64_t host_bytes) {
    uint64_t size_bytes = frame_granule_bytes(place);
    uint64_t copied_bytes = MIN(size_bytes, host_bytes);
    CUmemGenericAllocationHandle frame = 0;
    CUdeviceptr page = 0;
    CUevent events[2] = {0};
    float remap_ms = FLT_MAX;
    float copy_ms = FLT_MAX;
    bool is_well = works(REAL(cuEventCreate)(&events[0], CU_EVENT_DEFAULT)) &&
                   works(REAL(cuEventCreate)(&events[1], CU_EVENT_DEFAULT)) &&
                   works(REAL(cuMemCreate)(&frame, size_bytes, &place->properties, 0)) &&
                   works(REAL(cuMemAddressReserve)(&page, size_bytes, size_bytes, 0, 0)) &&
                   works(REAL(cuMemMap)(page, size_bytes, 0, frame, 0));
    for (int round = 0; is_well && round < ROUNDS; round++) {
        is_well = works(REAL(cuEventRecord)(events[0], NULL)) && works(REAL(cuCtxSynchronize)()) &&
                  works(REAL(cuMemUnmap)(page, size_bytes)) &&
                  works(REAL(cuMemMap)(page, size_bytes, 0, frame, 0)) &&
                  works(frame_grant(place, 1U << device, page, size_bytes)) &&
                  keep_shortest(events, &remap_ms) && works(REAL(cuEventRecord)(events[0], NULL)) &&
                  works(REAL(cuMemcpyDtoDAsync_v2)(page, host_page, copied_bytes, NULL)) &&
                  keep_shortest(events, &copy_ms);
    }
    return is_well ? (uint32_t)MIN((float)copied_bytes / KIB * remap_ms / copy_ms, MOST_KIB) : 0;
}

uint32_t pace_in_place_ns_per_mib(CUfunction kernel, CUdeviceptr host_page, uint64_t host_bytes) {
    float shortest_ms[] = {FLT_MAX, FLT_MAX};
    CUdeviceptr plain = 0;
    CUevent events[2] = {0};
    bool is_well = works(REAL(cuEventCreate)(&events[0], CU_EVENT_DEFAULT)) &&
                   works(REAL(cuEventCreate)(&events[1], CU_EVENT_DEFAULT)) &&
                   works(REAL(cuMemAlloc_v2)(&plain, 2 * host_bytes));
    const CUdeviceptr sources[] = {plain + host_bytes, host_page};
    for (int round = 0; is_well && round < 2 * KERNEL_ROUNDS; round++) {
        struct kernel_copy copy = {{plain, 0, 0}, {sources[round % 2], 0, 0}, host_bytes, 1, 1, 0};
        is_well = works(REAL(cuEventRecord)(events[0], NULL)) &&
                  works(copy_kernel_launch(kernel, copy, NULL)) &&
                  keep_shortest(events, &shortest_ms[round % 2]);
    }
    float ns = MAX(shortest_ms[1] - shortest_ms[0], 0) * (float)MILLISECOND_NS;
    return is_well ? (uint32_t)MIN(ns * (float)MIB / (float)host_bytes, (float)INT32_MAX) : 0;
}
