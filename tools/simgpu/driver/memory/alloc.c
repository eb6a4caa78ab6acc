/* cuMemAlloc and its relatives: device, managed and pinned host memory. */
#include "memory/alloc.h"
#include "memory/graph_memory.h"
#include "work/capture.h"
#include "work/queue.h"

#include <sys/mman.h>

enum { PITCH_ALIGNMENT = 512 };

CUresult alloc_device(struct mapping **created, uint64_t size_bytes, enum mapping_kind kind,
                      int device) {
    REQUIRE(size_bytes > 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(size_bytes <= sim.config.memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    uint64_t unit = size_bytes > MIB ? GRANULE_BYTES : 512;
    struct store *store = NULL;
    TRY(store_create(&store, size_bytes, ROUND_UP(size_bytes, unit), device));
    uint64_t start = space_reserve(size_bytes, MAX(unit, 4 * KIB));
    if (start == 0) {
        store_release(store);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *created = space_map(start, size_bytes, kind, store);
    return CUDA_SUCCESS;
}

static CUresult alloc_plain(CUdeviceptr *address, uint64_t size_bytes) {
    REQUIRE(address != NULL, CUDA_ERROR_INVALID_VALUE);
    struct mapping *mapping = NULL;
    TRY(alloc_device(&mapping, size_bytes, MAPPING_PLAIN, context_current()->device));
    const struct simgpu_profile *card = sim.config.profile;
    sim_spend_us(card->create.device_us + card->map.device_us + card->set_access.device_us);
    *address = mapping->start;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size_bytes) {
    SIM_ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    return alloc_plain(address, size_bytes);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width_bytes, size_t height,
                            unsigned element_bytes) {
    SIM_ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    REQUIRE(element_bytes == 4 || element_bytes == 8 || element_bytes == 16,
            CUDA_ERROR_INVALID_VALUE);
    *pitch = ROUND_UP(width_bytes, PITCH_ALIGNMENT);
    return alloc_plain(address, *pitch * height);
}

/* Waits for the owning context's work, as a real free does, and then unmaps. The wait may release
 * the lock, so the mapping is looked up again in case another thread has freed it. */
static CUresult wait_and_unmap(uint64_t address) {
    queue_wait_context(space_find(address)->context);
    struct mapping *mapping = space_find(address);
    REQUIRE(mapping != NULL, CUDA_ERROR_INVALID_VALUE);
    space_unmap(mapping);
    return sim.fault;
}

static bool starts(uint64_t address, enum mapping_kind kind) {
    const struct mapping *mapping = space_find(address);
    return mapping != NULL && mapping->start == address && mapping->kind == kind;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    SIM_ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    if (address == 0) {
        return CUDA_SUCCESS;
    }
    if (starts(address, MAPPING_POOLED)) {
        pool_free(space_find(address));
        return CUDA_SUCCESS;
    }
    if (starts(address, MAPPING_GRAPH)) {
        queue_wait_context(context_current());
        return graph_memory_free_now(address);
    }
    REQUIRE(starts(address, MAPPING_PLAIN) || starts(address, MAPPING_MANAGED),
            CUDA_ERROR_INVALID_VALUE);
    return wait_and_unmap(address);
}

static CUresult alloc_visible(void **address, uint64_t size_bytes, enum mapping_kind kind,
                              int location) {
    REQUIRE(address != NULL && size_bytes > 0, CUDA_ERROR_INVALID_VALUE);
    void *bytes = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(bytes != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    space_map((uint64_t)bytes, size_bytes, kind, store_wrap(bytes, size_bytes, location));
    *address = bytes;
    return CUDA_SUCCESS;
}

/* Managed memory is usable, but its migration is not modelled. Accesses cost the same as accesses
 * to host memory. */
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size_bytes, unsigned flags) {
    SIM_ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, CUDA_ERROR_INVALID_VALUE);
    return alloc_visible((void **)address, size_bytes, MAPPING_MANAGED, HOST);
}

CUresult cuMemHostAlloc(void **address, size_t size_bytes, unsigned flags) {
    SIM_ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    (void)flags;
    const struct simgpu_cost *cost = &sim.config.profile->create;
    sim_spend_us(cost->host_us + cost->host_us_per_mib * (double)size_bytes / MIB);
    return alloc_visible(address, size_bytes, MAPPING_PINNED, HOST);
}

CUresult cuMemAllocHost_v2(void **address, size_t size_bytes) {
    return cuMemHostAlloc(address, size_bytes, 0);
}

CUresult cuMemFreeHost(void *address) {
    SIM_ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    REQUIRE(starts((uint64_t)address, MAPPING_PINNED), CUDA_ERROR_INVALID_VALUE);
    return wait_and_unmap((uint64_t)address);
}

CUresult cuMemHostRegister_v2(void *address, size_t size_bytes, unsigned flags) {
    SIM_ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    (void)flags;
    REQUIRE(address != NULL && size_bytes > 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!space_overlaps((uint64_t)address, size_bytes),
            CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    space_map((uint64_t)address, size_bytes, MAPPING_REGISTERED,
              store_wrap(address, size_bytes, HOST));
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *address) {
    SIM_ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    REQUIRE(starts((uint64_t)address, MAPPING_REGISTERED), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    return wait_and_unmap((uint64_t)address);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *device_address, void *address, unsigned flags) {
    SIM_ENTER(NEEDS_CONTEXT);
    const struct mapping *mapping = space_find((uint64_t)address);
    REQUIRE(flags == 0 && mapping != NULL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(mapping->kind == MAPPING_PINNED || mapping->kind == MAPPING_REGISTERED,
            CUDA_ERROR_INVALID_VALUE);
    *device_address = (CUdeviceptr)address;
    return CUDA_SUCCESS;
}
