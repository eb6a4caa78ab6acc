/* cudaGetDeviceProperties for the runtime stand-in. CUDA 12 and CUDA 13 lay out cudaDeviceProp
 * differently, so there is a version for each. */
#include "runtime.h"

#include <string.h>

/* CUDA 12's cudaDeviceProp. Consecutive fields that are left zero are merged into arrays. */
struct properties_12 {
    char name[256];
    CUuuid uuid;
    int luid[3];
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize;
    size_t memPitch;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
    size_t totalConstMem;
    int major, minor;
    size_t textureAlignment, texturePitchAlignment;
    int deviceOverlap, multiProcessorCount, kernelExecTimeoutEnabled, integrated;
    int canMapHostMemory, computeMode, texture_and_surface_limits[40];
    size_t surfaceAlignment;
    int concurrentKernels, ECCEnabled, pciBusID, pciDeviceID, pciDomainID, tccDriver;
    int asyncEngineCount, unifiedAddressing, memoryClockRate, memoryBusWidth, l2CacheSize;
    int persistingL2CacheMaxSize, maxThreadsPerMultiProcessor, priorities_and_l1[3];
    size_t sharedMemPerMultiprocessor;
    int regsPerMultiprocessor, managedMemory, boards_and_host_access[8];
    int cooperativeLaunch, cooperativeMultiDeviceLaunch;
    size_t sharedMemPerBlockOptin;
    int host_page_tables[2], maxBlocksPerMultiProcessor, accessPolicyMaxWindowSize;
    size_t reservedSharedMemPerBlock;
    int registration_and_interop[4], memoryPoolsSupported, rest[71];
};
_Static_assert(sizeof(struct properties_12) == 1032, "the size in CUDA 12's driver_types.h");

/* The fields that both structs have, and the attribute that each is read from. */
#define SHARED_FIELDS(X)                                                \
    X(major, COMPUTE_CAPABILITY_MAJOR)                                  \
    X(minor, COMPUTE_CAPABILITY_MINOR)                                  \
    X(warpSize, WARP_SIZE)                                              \
    X(memPitch, MAX_PITCH)                                              \
    X(totalConstMem, TOTAL_CONSTANT_MEMORY)                             \
    X(textureAlignment, TEXTURE_ALIGNMENT)                              \
    X(multiProcessorCount, MULTIPROCESSOR_COUNT)                        \
    X(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK)                        \
    X(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR)      \
    X(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR)        \
    X(maxThreadsDim[0], MAX_BLOCK_DIM_X)                                \
    X(maxThreadsDim[1], MAX_BLOCK_DIM_Y)                                \
    X(maxThreadsDim[2], MAX_BLOCK_DIM_Z)                                \
    X(maxGridSize[0], MAX_GRID_DIM_X)                                   \
    X(maxGridSize[1], MAX_GRID_DIM_Y)                                   \
    X(maxGridSize[2], MAX_GRID_DIM_Z)                                   \
    X(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK)                   \
    X(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)        \
    X(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) \
    X(regsPerBlock, MAX_REGISTERS_PER_BLOCK)                            \
    X(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR)          \
    X(l2CacheSize, L2_CACHE_SIZE)                                       \
    X(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH)                          \
    X(pciBusID, PCI_BUS_ID)                                             \
    X(asyncEngineCount, ASYNC_ENGINE_COUNT)                             \
    X(canMapHostMemory, CAN_MAP_HOST_MEMORY)                            \
    X(concurrentKernels, CONCURRENT_KERNELS)                            \
    X(unifiedAddressing, UNIFIED_ADDRESSING)                            \
    X(managedMemory, MANAGED_MEMORY)                                    \
    X(cooperativeLaunch, COOPERATIVE_LAUNCH)                            \
    X(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED)

static int attribute_of(CUdevice_attribute attribute, int device) {
    int value = 0;
    DRIVER(cuDeviceGetAttribute)(&value, attribute, device);
    return value;
}

#define GET(field, name) properties->field = attribute_of(CU_DEVICE_ATTRIBUTE_##name, device);

#define DEFINE_GETTER(getter, type)                                                 \
    static CUresult getter(struct type *properties, int device) {                   \
        memset(properties, 0, sizeof *properties);                                  \
        DRIVER(cuDeviceGetName)(properties->name, sizeof properties->name, device); \
        DRIVER_V2(cuDeviceGetUuid)(&properties->uuid, device);                      \
        SHARED_FIELDS(GET)                                                          \
        return DRIVER_V2(cuDeviceTotalMem)(&properties->totalGlobalMem, device);    \
    }

DEFINE_GETTER(get_properties, cudaDeviceProp)
DEFINE_GETTER(get_properties_12, properties_12)

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    return WITH_DRIVER(get_properties(properties, device));
}

/* CUDA 12's header gives the call this name. */
EXPORTED cudaError_t cudaGetDeviceProperties_v2(struct properties_12 *properties, int device) {
    return WITH_DRIVER(get_properties_12(properties, device));
}
