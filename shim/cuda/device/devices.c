#include "shim/cuda/device/devices.h"

struct device devices[MAX_DEVICES];

static bool grant_page(uint64_t address, uint64_t size_bytes, int peer) {
    return frame_grant(NULL, 1U << peer, address, size_bytes) == CUDA_SUCCESS;
}

bool devices_grant_peer(int device, int peer) {
    ASSERT_LOCKED();
    if (peer == device || (devices[device].peers >> peer & 1) != 0) {
        return true;
    }
    bool is_granted = pager_visit_mapped(process.pager, device, grant_page, peer);
    devices[device].peers |= (uint32_t)is_granted << peer;
    return is_granted;
}

CUresult devices_grant_all(int device, const CUmemAccessDesc *grants, size_t count) {
    ASSERT_LOCKED();
    for (size_t i = 0; grants != NULL && i < count; i++) {
        const CUmemLocation *location = &grants[i].location;
        if (location->type == CU_MEM_LOCATION_TYPE_DEVICE && (unsigned)location->id < MAX_DEVICES &&
            grants[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE &&
            !devices_grant_peer(device, location->id)) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    return CUDA_SUCCESS;
}
