/* The virtual memory API: cuMemCreate, cuMemMap and related calls. Creating, mapping, setting
 * access, unmapping and releasing advance the host's clock by the profile's costs. A handle is the
 * address of a struct store. */
#include "memory/space.h"
#include "ranks/meeting.h"
#include "work/capture.h"
#include "work/queue.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static struct ranges address_ranges; /* from cuMemAddressReserve, tagged with their start */
static struct ranges handles;        /* maps each handle to its reference count */

static struct store *find_handle(CUmemGenericAllocationHandle handle) {
    return ranges_get(&handles, handle, NULL) != 0 ? (struct store *)handle : NULL;
}

static CUmemGenericAllocationHandle count_handle(struct store *store, int change) {
    uint64_t handle = (uint64_t)store;
    ranges_set(&handles, handle, handle + 1, ranges_get(&handles, handle, NULL) + (uint64_t)change);
    return handle;
}

static void spend(const struct store *store, uint64_t size_bytes, struct simgpu_cost cost) {
    double mib = (double)size_bytes / MIB;
    meetings_take_turn(store->location == HOST ? cost.host_us + cost.host_us_per_mib * mib
                                               : cost.device_us + cost.device_us_per_mib * mib);
}

/* cuda.h allows unmap and set-access to be synchronous; SIMGPU_REMAP_DRAINS makes them so. */
static void maybe_drain(void) {
    if (sim.config.remap_drains) {
        queue_wait_context(NULL);
    }
}

static CUresult locate(const CUmemAllocationProp *properties, int *location) {
    REQUIRE(properties != NULL && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE((properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) == 0,
            CUDA_ERROR_NOT_SUPPORTED);
    *location = HOST;
    switch (properties->location.type) {
    case CU_MEM_LOCATION_TYPE_DEVICE:
        *location = properties->location.id;
        return device_check(*location);
    case CU_MEM_LOCATION_TYPE_HOST_NUMA:
        REQUIRE(sim.config.driver_version >= 12020 &&
                    (unsigned)properties->location.id < (unsigned)sim.config.node_count,
                CUDA_ERROR_INVALID_VALUE);
        return CUDA_SUCCESS;
    case CU_MEM_LOCATION_TYPE_HOST:
        REQUIRE(sim.config.driver_version >= 13000 && properties->requestedHandleTypes == 0,
                CUDA_ERROR_INVALID_VALUE);
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    SIM_ENTER(NEEDS_INIT);
    (void)option;
    int location = 0;
    TRY(locate(properties, &location));
    *granularity = GRANULE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size_bytes, size_t alignment,
                             CUdeviceptr hint, unsigned long long flags) {
    SIM_ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    REQUIRE(size_bytes > 0 && (size_bytes | hint) % (4 * KIB) == 0 && flags == 0 &&
                (alignment & (alignment - 1)) == 0,
            CUDA_ERROR_INVALID_VALUE);
    uint64_t start = space_reserve(size_bytes, MAX(alignment, GRANULE_BYTES));
    REQUIRE(start != 0, CUDA_ERROR_OUT_OF_MEMORY);
    ranges_set(&address_ranges, start, start + size_bytes, start);
    *address = start;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size_bytes) {
    SIM_ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    uint64_t end = UINT64_MAX;
    REQUIRE(address != 0 && ranges_get(&address_ranges, address, &end) == address &&
                end == address + size_bytes && !space_overlaps(address, size_bytes),
            CUDA_ERROR_INVALID_VALUE);
    ranges_set(&address_ranges, address, end, 0);
    space_unreserve(address, size_bytes);
    return CUDA_SUCCESS;
}

static bool node_has_room(int node, uint64_t size_bytes) {
    return size_bytes <= sim.config.nodes[node].size_bytes - sim.node_used_bytes[node];
}

/* Chooses a host frame's NUMA node. A request that names a node never falls back to another node.
 * CU_MEM_LOCATION_TYPE_HOST takes the first node with room. */
static CUresult choose_node(CUmemLocation location, uint64_t size_bytes, int *node) {
    REQUIRE(sim.config.host_frames, CUDA_ERROR_NOT_SUPPORTED);
    *node = location.type == CU_MEM_LOCATION_TYPE_HOST ? 0 : location.id;
    if (location.type == CU_MEM_LOCATION_TYPE_HOST) {
        while (*node + 1 < sim.config.node_count && !node_has_room(*node, size_bytes)) {
            ++*node;
        }
    } else if (sim.config.nodes[*node].conduct == NODE_REFUSES) {
        return CUDA_ERROR_INVALID_VALUE;
    } else if (sim.config.nodes[*node].conduct == NODE_CRASHES) {
        raise(SIGSEGV);
    } else if (sim.config.nodes[*node].conduct == NODE_HANGS) {
        pause();
    }
    return node_has_room(*node, size_bytes) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size_bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    SIM_ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    int location = 0;
    TRY(locate(properties, &location));
    REQUIRE(size_bytes > 0 && size_bytes % GRANULE_BYTES == 0 && flags == 0,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(sim.config.optional_flags || (properties->requestedHandleTypes == 0 &&
                                          !properties->allocFlags.gpuDirectRDMACapable),
            CUDA_ERROR_NOT_PERMITTED);
    int node = 0;
    TRY(location == HOST ? choose_node(properties->location, size_bytes, &node) : CUDA_SUCCESS);
    struct store *store = NULL;
    TRY(store_create(&store, size_bytes, size_bytes, location));
    store->properties = *properties;
    store->node = node;
    store_count_as_frame(store);
    spend(store, size_bytes, sim.config.profile->create);
    *handle = count_handle(store, 1);
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    SIM_ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    struct store *store = find_handle(handle);
    REQUIRE(store != NULL, CUDA_ERROR_INVALID_VALUE);
    spend(store, store->size_bytes, sim.config.profile->release);
    count_handle(store, -1);
    store_release(store);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size_bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    SIM_ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    struct store *store = find_handle(handle);
    uint64_t end = address + size_bytes;
    REQUIRE(store != NULL && offset == 0 && flags == 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(address % GRANULE_BYTES == 0 && size_bytes == store->size_bytes,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(ranges_get(&address_ranges, address, &end) != 0 && end == address + size_bytes,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!space_overlaps(address, size_bytes), CUDA_ERROR_INVALID_VALUE);
    store->references++;
    space_map(address, size_bytes, MAPPING_VIRTUAL, store);
    spend(store, size_bytes, sim.config.profile->map);
    return CUDA_SUCCESS;
}

/* Fails unless the range consists of whole virtual mappings with no hole between them. */
static CUresult check_whole_mappings(uint64_t address, uint64_t size_bytes) {
    REQUIRE(size_bytes > 0, CUDA_ERROR_INVALID_VALUE);
    for (uint64_t end = address + size_bytes; address < end;) {
        const struct mapping *mapping = space_find(address);
        REQUIRE(mapping != NULL && mapping->kind == MAPPING_VIRTUAL && mapping->start == address &&
                    mapping->size_bytes <= end - address,
                CUDA_ERROR_INVALID_VALUE);
        address += mapping->size_bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size_bytes) {
    SIM_ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    REQUIRE(!capture_any_open(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    maybe_drain();
    TRY(check_whole_mappings(address, size_bytes));
    for (uint64_t end = address + size_bytes; address < end;) {
        struct mapping *mapping = space_find(address);
        struct store *store = mapping->store;
        address += mapping->size_bytes;
        store->references++;
        space_unmap(mapping);
        spend(store, store->size_bytes, sim.config.profile->unmap);
        store_release(store);
        sim.stats.unmaps++;
    }
    return CUDA_SUCCESS;
}

/* Applies one access descriptor. A descriptor for the CPU must have the location type that the
 * frame was created with. */
static CUresult grant(struct mapping *mapping, const CUmemAccessDesc *wanted) {
    const struct store *store = mapping->store;
    bool gives = wanted->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
    if (wanted->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
        REQUIRE(wanted->location.type == store->properties.location.type, CUDA_ERROR_INVALID_VALUE);
        REQUIRE(sim.config.optional_flags, CUDA_ERROR_NOT_SUPPORTED);
        mapping->cpu_access = gives;
        return CUDA_SUCCESS;
    }
    int device = wanted->location.id;
    TRY(device_check(device));
    REQUIRE(sim.config.peers || store->location == HOST || store->location == device,
            CUDA_ERROR_INVALID_DEVICE);
    mapping->access = (mapping->access & ~(1U << device)) | (uint32_t)gives << device;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size_bytes, const CUmemAccessDesc *grants,
                        size_t count) {
    SIM_ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    REQUIRE(grants != NULL && count > 0, CUDA_ERROR_INVALID_VALUE);
    maybe_drain();
    TRY(check_whole_mappings(address, size_bytes));
    for (uint64_t end = address + size_bytes; address < end;) {
        struct mapping *mapping = space_find(address);
        struct mapping changed = *mapping;
        for (size_t i = 0; i < count; i++) {
            TRY(grant(&changed, &grants[i]));
        }
        *mapping = changed;
        spend(mapping->store, mapping->size_bytes, sim.config.profile->set_access);
        address += mapping->size_bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                        CUdeviceptr address) {
    SIM_ENTER(NEEDS_INIT);
    const struct mapping *mapping = space_find(address);
    REQUIRE(mapping != NULL && mapping->kind == MAPPING_VIRTUAL, CUDA_ERROR_INVALID_VALUE);
    TRY(device_check(location->id));
    *flags = mapping->access >> location->id & 1 ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                 : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    SIM_ENTER(NEEDS_INIT);
    const struct mapping *mapping = space_find((uint64_t)address);
    REQUIRE(mapping != NULL && mapping->kind == MAPPING_VIRTUAL, CUDA_ERROR_INVALID_VALUE);
    mapping->store->references++;
    *handle = count_handle(mapping->store, 1);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle) {
    SIM_ENTER(NEEDS_INIT);
    const struct store *store = find_handle(handle);
    REQUIRE(store != NULL, CUDA_ERROR_INVALID_VALUE);
    *properties = store->properties;
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *exported, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
    SIM_ENTER(NEEDS_INIT);
    struct store *store = find_handle(handle);
    REQUIRE(store != NULL && flags == 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE((store->properties.requestedHandleTypes & type) != 0, CUDA_ERROR_INVALID_VALUE);
    TRY(store_share(store));
    *(int *)exported = fcntl(store->shared_fd, F_DUPFD_CLOEXEC, 0);
    return *(int *)exported >= 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *exported,
                                        CUmemAllocationHandleType type) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
    struct store *store = NULL;
    TRY(store_import(&store, (int)(intptr_t)exported));
    *handle = count_handle(store, 1);
    return CUDA_SUCCESS;
}
