#include "shim/cuda/host_frames.h"
#include "core/text.h"
#include "shim/process/host.h"

/* Tables are sized for the most that the limit may grow to: this many times the card. */
enum { GROWTH_CARDS = 4 };

/* What the cgroup has left is read again after this many more bytes. */
#define CGROUP_STRIDE_BYTES (64 * MIB)

static uint64_t cgroup_bytes;        /* UINT64_MAX if none is to be kept */
static uint64_t cgroup_allows_bytes; /* as last read */

static bool gives_frames(int node) {
    for (const struct device *device = devices; device < devices + MAX_DEVICES; device++) {
        for (size_t i = 0; i < device->frame_kind.host_count; i++) {
            CUmemLocation location = device->frame_kind.hosts[i].properties.location;
            if (location.type == CU_MEM_LOCATION_TYPE_HOST || location.id == node) {
                return true;
            }
        }
    }
    return false;
}

/* All of RAM before any device is known, and where the kernel says nothing of nodes. */
static uint64_t reachable_bytes(void) {
    int nodes[HOST_MOST_NODES];
    uint64_t bytes = 0;
    for (size_t i = host_nodes(nodes); i-- > 0;) {
        bytes += gives_frames(nodes[i]) ? host_node_bytes(nodes[i]) : 0;
    }
    uint64_t ram_bytes = host_ram_bytes();
    return bytes != 0 ? MIN(bytes, ram_bytes) : ram_bytes;
}

static uint64_t share_of(uint64_t bytes) {
    return bytes / (uint64_t)host_local_ranks();
}

static uint64_t asked_bytes(void) {
    uint64_t reachable = reachable_bytes();
    uint64_t ram_bytes = host_ram_bytes();
    return size_resolve(process.options.host_limit, MIN(ram_bytes, cgroup_bytes),
                        host_default_limit_bytes(MIN(reachable, cgroup_bytes)));
}

uint64_t host_frames_limit_bytes(void) {
    ASSERT_LOCKED();
    uint64_t bytes = asked_bytes();
    return MIN(bytes, share_of(cgroup_bytes));
}

void host_frames_start(void) {
    ASSERT_LOCKED();
    cgroup_bytes =
        process.options.cgroup == CGROUP_KEEP ? host_own_cgroup().limit_bytes : UINT64_MAX;
    uint64_t ram_bytes = host_ram_bytes();
    uint64_t default_bytes = host_default_limit_bytes(MIN(ram_bytes, cgroup_bytes));
    uint64_t limit_bytes = host_frames_limit_bytes();
    if (limit_bytes < asked_bytes() && limit_bytes == share_of(cgroup_bytes)) {
        text_say("MEMSHIM_HOST_LIMIT of %s is more than the cgroup allows this process; keeping to "
                 "%s, unless MEMSHIM_CGROUP=ignore",
                 text_size(asked_bytes()).text, text_size(limit_bytes).text);
    } else if (limit_bytes > default_bytes && process.options.host_limit.kind != SIZE_AUTO) {
        text_say("MEMSHIM_HOST_LIMIT of %s is above the default of %s; this process may have %s of "
                 "RAM in all",
                 text_size(limit_bytes).text, text_size(default_bytes).text,
                 text_size(MIN(ram_bytes, cgroup_bytes)).text);
    }
    pager_set_host_limit(process.pager, limit_bytes, 0);
}

void host_frames_settle(uint64_t card_bytes) {
    ASSERT_LOCKED();
    pager_set_host_limit(process.pager, host_frames_limit_bytes(),
                         process.options.host_limit.kind == SIZE_BYTES ? 0
                                                                       : GROWTH_CARDS * card_bytes);
}

/* Other ranks' frames cannot be seen, so each rank keeps to its share of what is left. */
static bool fits_in_cgroup(uint64_t size_bytes) {
    uint64_t wanted_bytes = pager_host_budget(process.pager).used_bytes + size_bytes;
    if (cgroup_bytes != UINT64_MAX && wanted_bytes > cgroup_allows_bytes) {
        uint64_t room_bytes = share_of(host_own_cgroup().room_bytes);
        cgroup_allows_bytes = MIN(room_bytes, wanted_bytes + CGROUP_STRIDE_BYTES);
    }
    return cgroup_bytes == UINT64_MAX || wanted_bytes <= cgroup_allows_bytes;
}

/* It starts at the place that gave the last frame, since asking a full node is slow. */
CUresult host_frames_create(struct device *device, uint64_t size_bytes,
                            struct frame_handle *handle) {
    ASSERT_LOCKED();
    const struct frame_kind *kind = &device->frame_kind;
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t tries = fits_in_cgroup(size_bytes) ? kind->host_count : 0; tries > 0; tries--) {
        const struct frame_place *place = &kind->hosts[device->host_place];
        CUmemGenericAllocationHandle id = 0;
        result = REAL(cuMemCreate)(&id, size_bytes, &place->properties, 0);
        if (result == CUDA_SUCCESS) {
            *handle = (struct frame_handle){id, place};
            break;
        }
        device->host_place = (device->host_place + 1) % kind->host_count;
    }
    return result;
}

void host_frames_retry_places(void) {
    ASSERT_LOCKED();
    cgroup_allows_bytes = 0;
    for (struct device *device = devices; device < devices + MAX_DEVICES; device++) {
        device->host_place = 0;
    }
}
