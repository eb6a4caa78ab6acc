#include "shim/cuda/frame_kind.h"

static int attribute_of(CUdevice_attribute attribute, int device) {
    int value = 0;
    return REAL(cuDeviceGetAttribute)(&value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

/* A device frame can be shared, since any allocation may later be. Where the nearest NUMA node is
 * -1, the driver takes 0. */
struct frame_kind frame_kind_of(int device) {
    int numa_node = attribute_of(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, device);
    bool exports_rdma =
        attribute_of(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device) != 0;
    bool exports_fds =
        attribute_of(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, device) != 0;
    return (struct frame_kind){
        .properties = {[TIER_DEVICE] = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                                     .id = device},
                                        .requestedHandleTypes =
                                            exports_fds ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                                        : CU_MEM_HANDLE_TYPE_NONE,
                                        .allocFlags.gpuDirectRDMACapable = exports_rdma},
                       [TIER_HOST] = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {.type = CU_MEM_LOCATION_TYPE_HOST_NUMA,
                                                   .id = MAX(numa_node, 0)}}},
        .exports_fds = exports_fds,
        .has_tma = attribute_of(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, device) != 0};
}

uint64_t frame_granule_bytes(const struct frame_kind *kind) {
    size_t largest = 0;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        size_t granule = 0;
        if (REAL(cuMemGetAllocationGranularity)(&granule, &kind->properties[tier],
                                                CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS) {
            return 0;
        }
        largest = MAX(largest, granule);
    }
    return largest;
}
