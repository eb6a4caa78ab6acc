#include "shim/cuda/probe.h"
#include "shim/cuda/backend.h"
#include "shim/cuda/reach.h"

const char *probe_device(int device, uint64_t granule_bytes, bool has_tma) {
    const char *failure = "the driver cannot back device addresses with host memory (in Docker, "
                          "try --cap-add SYS_NICE)";
    uint64_t page = 0;
    uint64_t frame = 0;
    if (granule_bytes == 0 || !backend.reserve(granule_bytes, granule_bytes, &page)) {
        return failure;
    }
    if (backend.create_frame(device, TIER_HOST, granule_bytes, &frame)) {
        if (backend.map(device, page, granule_bytes, frame)) {
            if (reach_by_copy(page)) {
                failure = !has_tma || reach_by_tma(device, page)
                              ? NULL
                              : "this card's TMA could not be shown to read host-backed pages";
            }
            backend.unmap(page, granule_bytes);
        }
        backend.release_frame(frame);
    }
    backend.unreserve(page, granule_bytes);
    return failure;
}
