/* Lets one kernel source run both on a real GPU and on simgpu. nvcc builds the source for a GPU. A
 * C compiler builds it into a shared object that simgpu's cuModuleLoad accepts, and simgpu then
 * runs the kernel on the CPU as a single thread.
 *
 *     KERNEL(scale, struct scale_args) {
 *         FOR_EACH(i, args.count) {
 *             GLOBAL(args.data[i]) *= args.factor;
 *         }
 *     }
 *
 * Every access to device memory must go through GLOBAL or ATOMIC_ADD, so that simgpu can translate
 * and check the address.
 *
 * WAIT_UNTIL_SET spins until a flag is not zero, as a persistent kernel does. It must come before
 * any write, because simgpu runs the kernel again from its start until the flag is set. */
#ifndef SIMGPU_KERNEL_H
#define SIMGPU_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__

#define KERNEL(name, type) extern "C" __global__ void name(const type args)
#define GLOBAL(lvalue) (lvalue)
#define ATOMIC_ADD(lvalue, amount) atomicAdd(&(lvalue), amount)
#define FOR_EACH(i, count)                                                      \
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < (count); \
         i += gridDim.x * (size_t)blockDim.x)
#define WAIT_UNTIL_SET(flag) \
    while ((flag) == 0) {    \
    }

#else

enum { SIMGPU_WINDOW_SHIFT = 16, SIMGPU_WINDOWS = 61 };

/* A cached address translation: a range of device addresses whose contents are contiguous in this
 * process, starting at `bytes`. */
struct simgpu_window {
    uint64_t start;
    uint64_t size_bytes;
    char *bytes;
    bool on_host;
};

/* The state of one run of a kernel. `windows` is a direct-mapped cache of translations, and the
 * driver's `open_window` fills an entry after a miss. */
struct simgpu_run {
    struct simgpu_window windows[SIMGPU_WINDOWS];
    void (*open_window)(struct simgpu_run *run, struct simgpu_window *window, uint64_t address);
    uint64_t touched_bytes[2]; /* indexed by on_host */
    bool waiting;              /* the kernel stopped to wait for a flag, and must be run again */
};

/* What the shared object exports for each kernel, under the name simgpu_kernel_<name>. */
struct simgpu_kernel {
    void (*run)(struct simgpu_run *run, const void *args);
    size_t args_bytes;
};

/* Returns where this process keeps the byte at a device address, and counts `size_bytes` as
 * accessed. */
static inline void *simgpu_touch(struct simgpu_run *run, uint64_t address, size_t size_bytes) {
    struct simgpu_window *window = &run->windows[(address >> SIMGPU_WINDOW_SHIFT) % SIMGPU_WINDOWS];
    if (address - window->start >= window->size_bytes) {
        run->open_window(run, window, address);
    }
    run->touched_bytes[window->on_host] += size_bytes;
    return window->bytes + (address - window->start);
}

#define KERNEL(name, type)                                                        \
    static void body_##name(struct simgpu_run *simgpu, type args);                \
    static void run_##name(struct simgpu_run *run, const void *args) {            \
        body_##name(run, *(const type *)args);                                    \
    }                                                                             \
    __attribute__((visibility("default")))                                        \
    const struct simgpu_kernel simgpu_kernel_##name = {run_##name, sizeof(type)}; \
    static void body_##name(__attribute__((unused)) struct simgpu_run *simgpu,    \
                            __attribute__((unused)) type args)
#define GLOBAL(lvalue)                                                   \
    (*(__typeof__(&(lvalue)))simgpu_touch(simgpu, (uint64_t) & (lvalue), \
                                          sizeof(__typeof__(lvalue))))
#define ATOMIC_ADD(lvalue, amount) (GLOBAL(lvalue) += (amount))
#define FOR_EACH(i, count) for (size_t i = 0; (i) < (count); (i)++)
#define WAIT_UNTIL_SET(flag)                                     \
    if (__atomic_load_n(&GLOBAL(flag), __ATOMIC_ACQUIRE) == 0) { \
        simgpu->waiting = true;                                  \
        return;                                                  \
    }

#endif
#endif
