/* A fake libcuda.so.1 whose calls do nothing and succeed at once, so that overhead.c measures only
 * memshim's own CPU time. The driver has one context and one kernel. The kernel has a 3.5 KB
 * parameter, and a name that memshim recognizes as touching only the memory that its parameters
 * point to. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "tests/support/kernels.h"

#include <stdint.h>

#define UNUSED __attribute__((unused))

/* Defines a driver function that has no output. The symbol is an alias of succeed(), so the
 * function's real signature is not needed and its arguments are ignored. */
#define DOES_NOTHING(symbol)                                 \
    __attribute__((visibility("default"), alias("succeed"))) \
    CUresult nothing_##symbol(void) __asm__(#symbol);
/* Defines a driver function whose whole body is `statement`. */
#define GIVES(symbol, parameters, statement) \
    CUresult symbol parameters {             \
        statement;                           \
        return CUDA_SUCCESS;                 \
    }

static char object;
static uint64_t next_address = UINT64_C(1) << 48;
static unsigned last_fill;

static CUresult succeed(void) {
    return CUDA_SUCCESS;
}

DOES_NOTHING(cuInit)
DOES_NOTHING(cuLaunchKernel)
DOES_NOTHING(cuCtxSynchronize)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuStreamDestroy_v2)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuEventQuery)
DOES_NOTHING(cuMemMap)
DOES_NOTHING(cuMemUnmap)
DOES_NOTHING(cuMemSetAccess)
DOES_NOTHING(cuMemRelease)
DOES_NOTHING(cuMemAddressFree)
DOES_NOTHING(cuMemcpyDtoDAsync_v2)
DOES_NOTHING(cuCtxCreate_v2)
DOES_NOTHING(cuModuleLoadData)

GIVES(cuDriverGetVersion, (int *version), *version = CUDA_VERSION)
GIVES(cuDeviceGetCount, (int *count), *count = 1)
GIVES(cuDeviceGetUuid_v2, (CUuuid * uuid, UNUSED CUdevice device), *uuid = (CUuuid){"null"})
GIVES(cuModuleGetFunction, (CUfunction * function, UNUSED CUmodule module, UNUSED const char *name),
      *function = (CUfunction)&object)
GIVES(cuMemAlloc_v2, (CUdeviceptr * address, UNUSED size_t size), *address = 4096)
GIVES(cuCtxGetCurrent, (CUcontext * context), *context = (CUcontext)&object)
GIVES(cuCtxGetDevice, (CUdevice * device), *device = 0)
GIVES(cuStreamGetCtx, (UNUSED CUstream stream, CUcontext *context), *context = (CUcontext)&object)
GIVES(cuStreamCreate, (CUstream * stream, UNUSED unsigned flags), *stream = (CUstream)&object)
GIVES(cuStreamCreateWithPriority, (CUstream * stream, UNUSED unsigned flags, UNUSED int priority),
      *stream = (CUstream)&object)
GIVES(cuEventCreate, (CUevent * event, UNUSED unsigned flags), *event = (CUevent)&object)
GIVES(cuEventElapsedTime, (float *milliseconds, UNUSED CUevent start, UNUSED CUevent end),
      *milliseconds = 0)
GIVES(cuMemGetInfo_v2, (size_t * free_bytes, size_t *total_bytes),
      *free_bytes = *total_bytes = UINT64_C(1) << 40)
GIVES(cuFuncGetName, (const char **name, UNUSED CUfunction function), *name = VETTED_MIX)
GIVES(cuMemGetAllocationGranularity,
      (size_t * bytes, UNUSED const CUmemAllocationProp *properties,
       UNUSED CUmemAllocationGranularity_flags option),
      *bytes = 2 << 20)
GIVES(cuMemCreate,
      (CUmemGenericAllocationHandle * handle, UNUSED size_t size,
       UNUSED const CUmemAllocationProp *properties, UNUSED unsigned long long flags),
      *handle = 1)
GIVES(cuMemAddressReserve,
      (CUdeviceptr * address, UNUSED size_t size, UNUSED size_t alignment, UNUSED CUdeviceptr hint,
       UNUSED unsigned long long flags),
      *address = next_address += UINT64_C(1) << 44)
GIVES(cuMemsetD32Async,
      (UNUSED CUdeviceptr to, unsigned value, UNUSED size_t count, UNUSED CUstream stream),
      last_fill = value != 0 ? value : last_fill)
/* memshim's startup probe fills memory and reads it back, so this returns the last nonzero fill. */
GIVES(cuMemcpyDtoH_v2, (void *to, UNUSED CUdeviceptr from, UNUSED size_t size),
      *(unsigned *)to = last_fill)

CUresult cuFuncGetParamInfo(UNUSED CUfunction function, size_t index, size_t *offset,
                            size_t *size_bytes) {
    *offset = 0;
    *size_bytes = sizeof(struct wide_args);
    return index == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
