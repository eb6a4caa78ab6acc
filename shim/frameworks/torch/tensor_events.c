/* The hook that receives *tensor events*, the allocation and free notifications of PyTorch's
 * caching allocator. The events tell the pager which bytes are live, and tell the profile about
 * each tensor.
 *
 * The allocator reports each event to PyTorch's profiler through a call from one shared library to
 * another, which LD_PRELOAD can interpose. A negative size means a free. Without the events, paging
 * is still correct but slower. */
#include "shim/cuda/context/thread.h"
#include "shim/frameworks/torch/cache.h"
#include "shim/profiler/profiler.h"

/* c10::reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, c10::Device) */
#define REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

struct c10_device {
    int8_t type;
    int8_t index;
};

enum { DEVICE_TYPE_CUDA = 1 };

static void note_tensor(uint64_t address, int64_t size_bytes, size_t reserved_bytes, int device) {
    bool steers = process_manages() && process.options.tensors == TENSORS_ON;
    torch_cache_tensor_born();
    process_lock();
    if (steers && size_bytes > 0) {
        pager_tensor_born(process.pager, address, (uint64_t)size_bytes);
    } else if (steers) {
        pager_tensor_freed(process.pager, thread_state(), address, -(uint64_t)size_bytes);
    }
    profiler_tensor_unlocking(address, size_bytes, reserved_bytes, device);
    process_unlock();
}

__attribute__((visibility("default"))) void
report_memory(void *address, int64_t size_bytes, size_t allocated_bytes, size_t reserved_bytes,
              struct c10_device device) __asm__(REPORT_MEMORY);

void report_memory(void *address, int64_t size_bytes, size_t allocated_bytes, size_t reserved_bytes,
                   struct c10_device device) {
    static __typeof__(&report_memory) cached;
    static bool is_missing;
    if (device.type == DEVICE_TYPE_CUDA && size_bytes != 0 && process_mode() != MODE_OFF) {
        note_tensor((uint64_t)address, size_bytes, reserved_bytes, device.index);
    }
    __typeof__(cached) real = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (real == NULL && !__atomic_load_n(&is_missing, __ATOMIC_RELAXED)) {
        real = driver_find_next(REPORT_MEMORY, "libc10.so");
        __atomic_store_n(&cached, real, __ATOMIC_RELAXED);
        __atomic_store_n(&is_missing, real == NULL, __ATOMIC_RELAXED);
    }
    if (real != NULL) {
        real(address, size_bytes, allocated_bytes, reserved_bytes, device);
    }
}
