/* The runtime stand-in's allocation, copy and memory pool calls. This file also tells the simulated
 * driver where tensors are, by intercepting the tensor events of PyTorch's caching allocator
 * (c10::reportMemoryUsageToProfiler). */
#include "runtime.h"
#include "simgpu.h"

#include <dlfcn.h>

#define REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

enum { DEVICE_TYPE_CUDA = 1 };

/* Evaluates to the named function of simgpu.h, or to NULL if the driver is not simgpu. */
#define SIMGPU(name)                                    \
    ({                                                  \
        static void *cached;                            \
        (__typeof__(&(name)))find_once(&cached, #name); \
    })

static void *find_once(void **cached, const char *name) {
    void *function = __atomic_load_n(cached, __ATOMIC_RELAXED) ?: runtime_driver_symbol(name);
    __atomic_store_n(cached, function, __ATOMIC_RELAXED);
    return function;
}

static void note_tensor(const void *address, int64_t size_bytes) {
    __typeof__(&simgpu_note_tensor) note = SIMGPU(simgpu_note_tensor);
    if (note != NULL && address != NULL) {
        note((uint64_t)address, size_bytes);
    }
}

static void note_upload(CUdeviceptr address, const void *bytes, size_t size_bytes) {
    __typeof__(&simgpu_note_upload) note = SIMGPU(simgpu_note_upload);
    if (note != NULL) {
        note(address, bytes, size_bytes);
    }
}

EXPORTED void report_memory(void *address, int64_t size_bytes, size_t allocated, size_t reserved,
                            uint16_t device) __asm__(REPORT_MEMORY);

void report_memory(void *address, int64_t size_bytes, size_t allocated, size_t reserved,
                   uint16_t device) {
    static __typeof__(&report_memory) cached;
    __typeof__(cached) real = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (real == NULL) {
        void *c10 = dlopen("libc10.so", RTLD_NOW | RTLD_NOLOAD);
        real = c10 != NULL ? dlsym(c10, REPORT_MEMORY) : NULL;
        __atomic_store_n(&cached, real, __ATOMIC_RELAXED);
    }
    if ((device & 0xff) == DEVICE_TYPE_CUDA) {
        note_tensor(address, size_bytes);
    }
    if (real != NULL) {
        real(address, size_bytes, allocated, reserved, device);
    }
}

static cudaError_t note_allocation(cudaError_t error, void *const *address, size_t size_bytes) {
    if (error == cudaSuccess) {
        note_tensor(*address, (int64_t)size_bytes);
    }
    return error;
}

cudaError_t cudaMalloc(void **address, size_t size) {
    *address = NULL;
    return note_allocation(WITH_CONTEXT(size == 0
                                            ? CUDA_SUCCESS
                                            : DRIVER_V2(cuMemAlloc)((CUdeviceptr *)address, size)),
                           address, size);
}

cudaError_t cudaMallocAsync(void **address, size_t size, cudaStream_t stream) {
    return note_allocation(
        WITH_CONTEXT(DRIVER(cuMemAllocAsync)((CUdeviceptr *)address, size, stream)), address, size);
}

cudaError_t cudaFree(void *address) {
    note_tensor(address, SIMGPU_ALLOCATION_FREED);
    return WITH_CONTEXT(address == NULL ? CUDA_SUCCESS
                                        : DRIVER_V2(cuMemFree)((CUdeviceptr)address));
}

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream) {
    note_tensor(address, SIMGPU_ALLOCATION_FREED);
    return WITH_CONTEXT(DRIVER(cuMemFreeAsync)((CUdeviceptr)address, stream));
}

cudaError_t cudaMallocManaged(void **address, size_t size, unsigned flags) {
    return WITH_CONTEXT(DRIVER(cuMemAllocManaged)((CUdeviceptr *)address, size, flags));
}

cudaError_t cudaHostAlloc(void **address, size_t size, unsigned flags) {
    *address = NULL;
    return WITH_CONTEXT(size == 0 ? CUDA_SUCCESS : DRIVER(cuMemHostAlloc)(address, size, flags));
}

cudaError_t cudaMallocHost(void **address, size_t size) {
    return cudaHostAlloc(address, size, 0);
}

cudaError_t cudaFreeHost(void *address) {
    return WITH_CONTEXT(address == NULL ? CUDA_SUCCESS : DRIVER(cuMemFreeHost)(address));
}

cudaError_t cudaHostRegister(void *address, size_t size, unsigned flags) {
    return WITH_CONTEXT(DRIVER_V2(cuMemHostRegister)(address, size, flags));
}

cudaError_t cudaHostUnregister(void *address) {
    return WITH_CONTEXT(DRIVER(cuMemHostUnregister)(address));
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    return WITH_CONTEXT(DRIVER_V2(cuMemGetInfo)(free_bytes, total_bytes));
}

static void (*before_host_read)(const void *from, size_t size);

/* Sets a function to call before each cudaMemcpyAsync from device to host. With SIMGPU_COMPUTE=1,
 * the listener lets an operator such as nonzero supply a count that its kernels would have
 * computed. The listener runs outside the driver, and outside any library that wraps the driver. */
EXPORTED void simgpu_listen_for_host_reads(void (*listener)(const void *from, size_t size)) {
    __atomic_store_n(&before_host_read, listener, __ATOMIC_RELEASE);
}

static CUresult copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                     cudaStream_t stream) {
    CUdeviceptr target = (CUdeviceptr)to;
    CUdeviceptr source = (CUdeviceptr)from;
    __typeof__(before_host_read) listener = __atomic_load_n(&before_host_read, __ATOMIC_ACQUIRE);
    if (listener != NULL && kind == cudaMemcpyDeviceToHost) {
        listener(from, size);
    }
    switch (kind) {
    case cudaMemcpyHostToDevice:
        note_upload(target, from, size);
        return DRIVER_V2(cuMemcpyHtoDAsync)(target, from, size, stream);
    case cudaMemcpyDeviceToHost:
        return DRIVER_V2(cuMemcpyDtoHAsync)(to, source, size, stream);
    case cudaMemcpyDeviceToDevice:
        return DRIVER_V2(cuMemcpyDtoDAsync)(target, source, size, stream);
    default:
        return DRIVER(cuMemcpyAsync)(target, source, size, stream);
    }
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return WITH_CONTEXT(copy(to, from, size, kind, stream));
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    (void)kind;
    return WITH_CONTEXT(DRIVER(cuMemcpy)((CUdeviceptr)to, (CUdeviceptr)from, size));
}

static CUresult copy_between(void *to, int to_device, const void *from, int from_device,
                             size_t size, cudaStream_t stream) {
    CUcontext target = NULL;
    CUcontext source = NULL;
    CUresult result = runtime_primary_context(to_device, &target);
    result = result != CUDA_SUCCESS ? result : runtime_primary_context(from_device, &source);
    return result != CUDA_SUCCESS
               ? result
               : DRIVER(cuMemcpyPeerAsync)((CUdeviceptr)to, target, (CUdeviceptr)from, source, size,
                                           stream);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t size, cudaStream_t stream) {
    return WITH_CONTEXT(copy_between(to, to_device, from, from_device, size, stream));
}

cudaError_t cudaMemset(void *to, int value, size_t size) {
    return WITH_CONTEXT(DRIVER_V2(cuMemsetD8)((CUdeviceptr)to, (unsigned char)value, size));
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream) {
    return WITH_CONTEXT(
        DRIVER(cuMemsetD8Async)((CUdeviceptr)to, (unsigned char)value, size, stream));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *out, const void *address) {
    unsigned type = 0;
    unsigned managed = 0;
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&type, &managed, &out->device, &out->devicePointer, &out->hostPointer};
    cudaError_t error =
        WITH_DRIVER(DRIVER(cuPointerGetAttributes)(5, asked, answers, (CUdeviceptr)address));
    out->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return error;
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
    return WITH_DRIVER(DRIVER(cuDeviceGetDefaultMemPool)(pool, device));
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    return WITH_DRIVER(DRIVER(cuMemPoolGetAttribute)(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    return WITH_DRIVER(DRIVER(cuMemPoolSetAttribute)(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const struct cudaMemAccessDesc *grants,
                                 size_t count) {
    return WITH_DRIVER(DRIVER(cuMemPoolSetAccess)(pool, (const CUmemAccessDesc *)grants, count));
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep_bytes) {
    return WITH_DRIVER(DRIVER(cuMemPoolTrimTo)(pool, keep_bytes));
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attribute,
                                           void *value) {
    return WITH_DRIVER(
        DRIVER(cuDeviceGetGraphMemAttribute)(device, (CUgraphMem_attribute)attribute, value));
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attribute,
                                           void *value) {
    return WITH_DRIVER(
        DRIVER(cuDeviceSetGraphMemAttribute)(device, (CUgraphMem_attribute)attribute, value));
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
    return WITH_DRIVER(DRIVER(cuDeviceGraphMemTrim)(device));
}
