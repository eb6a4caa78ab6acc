/* cuInit, the device queries, and the count of memory in use on each card. */
#include "sim.h"

#include <stdio.h>
#include <unistd.h>

CUresult device_check(CUdevice device) {
    return device >= 0 && device < sim.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult device_charge(int device, uint64_t bytes) {
    REQUIRE(bytes <= sim.config.memory_bytes - sim.used_bytes[sim.cards[device]],
            CUDA_ERROR_OUT_OF_MEMORY);
    sim.used_bytes[sim.cards[device]] += bytes;
    sim.stats.device_bytes += bytes;
    return CUDA_SUCCESS;
}

void device_refund(int device, uint64_t bytes) {
    sim.used_bytes[sim.cards[device]] -= bytes;
    sim.stats.device_bytes -= bytes;
}

uint64_t device_overhead_bytes(uint64_t full_size_bytes) {
    double share = (double)sim.config.memory_bytes / (sim.config.profile->memory_gib * GIB);
    return (uint64_t)((double)full_size_bytes * MIN(share, 1.0));
}

bool simgpu_take_memory(int device, int64_t bytes) {
    call_lock();
    bool taken = bytes < 0 || device_charge(device, (uint64_t)bytes) == CUDA_SUCCESS;
    if (bytes < 0) {
        device_refund(device, (uint64_t)-bytes);
    }
    call_unlock();
    return taken;
}

CUresult cuInit(unsigned flags) {
    SIM_ENTER(NEEDS_NOTHING);
    REQUIRE(!sim.forked, CUDA_ERROR_NOT_INITIALIZED);
    REQUIRE(flags == 0 && sim.config.valid, CUDA_ERROR_INVALID_VALUE);
    if (!sim.initialized) {
        usleep(sim.config.start_ms * 1000);
        cards_choose_visible();
    }
    REQUIRE(sim.devices > 0, CUDA_ERROR_NO_DEVICE);
    sim.initialized = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    SIM_ENTER(NEEDS_NOTHING);
    REQUIRE(version != NULL, CUDA_ERROR_INVALID_VALUE);
    *version = sim.config.driver_version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    SIM_ENTER(NEEDS_INIT);
    *count = sim.devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    REQUIRE(name != NULL && length > 0, CUDA_ERROR_INVALID_VALUE);
    snprintf(name, (size_t)length, "%s", sim.config.profile->card);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    *uuid = cards_uuid(sim.cards[device]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int length, CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    snprintf(text, (size_t)length, "0000:%02x:00.0", sim.cards[device] + 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    *bytes = sim.config.memory_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    SIM_ENTER(NEEDS_CONTEXT);
    if (free_bytes != NULL) {
        *free_bytes =
            sim.config.memory_bytes - sim.used_bytes[sim.cards[context_current()->device]];
    }
    if (total_bytes != NULL) {
        *total_bytes = sim.config.memory_bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    TRY(device_check(peer));
    *can = device != peer && sim.config.peers;
    return CUDA_SUCCESS;
}

#define ATTRIBUTE(name) [CU_DEVICE_ATTRIBUTE_##name]

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    REQUIRE(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
    const struct simgpu_profile *card = sim.config.profile;
    const bool hopper = card->major >= 9;
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        ATTRIBUTE(MAX_THREADS_PER_BLOCK) = 1024,
        ATTRIBUTE(MAX_BLOCK_DIM_X) = 1024,
        ATTRIBUTE(MAX_BLOCK_DIM_Y) = 1024,
        ATTRIBUTE(MAX_BLOCK_DIM_Z) = 64,
        ATTRIBUTE(MAX_GRID_DIM_X) = INT32_MAX,
        ATTRIBUTE(MAX_GRID_DIM_Y) = 65535,
        ATTRIBUTE(MAX_GRID_DIM_Z) = 65535,
        ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK) = 48 * 1024,
        ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = ((int)card->shared_kib - 1) * 1024,
        ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = (int)card->shared_kib * 1024,
        ATTRIBUTE(TOTAL_CONSTANT_MEMORY) = 65536,
        ATTRIBUTE(WARP_SIZE) = 32,
        ATTRIBUTE(MAX_PITCH) = INT32_MAX,
        ATTRIBUTE(MAX_REGISTERS_PER_BLOCK) = 65536,
        ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR) = 65536,
        ATTRIBUTE(CLOCK_RATE) = 2000000,
        ATTRIBUTE(MEMORY_CLOCK_RATE) = 10000000,
        ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH) = 384,
        ATTRIBUTE(L2_CACHE_SIZE) = 50 << 20,
        ATTRIBUTE(TEXTURE_ALIGNMENT) = 512,
        ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT) = 32,
        ATTRIBUTE(MULTIPROCESSOR_COUNT) = (int)card->multiprocessors,
        ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR) = hopper ? 2048 : 1536,
        ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR) = hopper ? 32 : 24,
        ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR) = (int)card->major,
        ATTRIBUTE(COMPUTE_CAPABILITY_MINOR) = (int)card->minor,
        ATTRIBUTE(PCI_BUS_ID) = sim.cards[device] + 1,
        ATTRIBUTE(ASYNC_ENGINE_COUNT) = 2,
        ATTRIBUTE(CAN_MAP_HOST_MEMORY) = 1,
        ATTRIBUTE(CONCURRENT_KERNELS) = 1,
        ATTRIBUTE(UNIFIED_ADDRESSING) = 1,
        ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED) = 1,
        ATTRIBUTE(MANAGED_MEMORY) = 1,
        ATTRIBUTE(COOPERATIVE_LAUNCH) = 1,
        ATTRIBUTE(HOST_REGISTER_SUPPORTED) = 1,
        ATTRIBUTE(MEMORY_POOLS_SUPPORTED) = 1,
        ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1,
        ATTRIBUTE(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) = 1,
        ATTRIBUTE(TENSOR_MAP_ACCESS_SUPPORTED) = hopper,
        ATTRIBUTE(CLUSTER_LAUNCH) = hopper,
        ATTRIBUTE(GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) = 1,
        ATTRIBUTE(HOST_NUMA_ID) =
            sim.config.node_count > 1 ? sim.cards[device] % sim.config.node_count : -1,
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}
