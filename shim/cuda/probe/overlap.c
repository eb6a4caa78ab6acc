#include "shim/cuda/probe/overlap.h"
#include "shim/cuda/kernels/copy_kernel.h"

#include <pthread.h>
#include <unistd.h>

/* A call that has not returned after a second is taken to be waiting for the kernel. */
enum { TICK_US = 1000, MOST_TICKS_A_CALL = 1000 };

/* The flags that the kernel and the two host threads share. They are in pinned memory, which the
 * kernel can access. */
struct signals {
    uint32_t has_started, may_end;
    uint32_t calls; /* how many driver calls have returned */
};

static const char text[] = ".version 6.0\n"
                           ".target sm_50\n"
                           ".address_size 64\n"
                           ".visible .entry memshim_wait(.param .u64 signals) {\n"
                           "    .reg .b64 %signals;\n"
                           "    .reg .b32 %word;\n"
                           "    .reg .pred %again;\n"
                           "    ld.param.u64 %signals, [signals];\n"
                           "    mov.b32 %word, 1;\n"
                           "    st.global.u32 [%signals], %word;\n"
                           "    membar.sys;\n"
                           "wait:\n"
                           "    ld.volatile.global.u32 %word, [%signals+4];\n"
                           "    setp.eq.u32 %again, %word, 0;\n"
                           "    @%again bra wait;\n"
                           "    ret;\n"
                           "}\n";

static uint32_t read_signal(const uint32_t *signal) {
    return __atomic_load_n(signal, __ATOMIC_ACQUIRE);
}

/* The watchdog thread. It lets the kernel end if no driver call has returned for a second. */
static void *watch(void *argument) {
    struct signals *signals = argument;
    for (uint32_t seen = 0, ticks = 0;
         !read_signal(&signals->may_end) && ticks < MOST_TICKS_A_CALL;) {
        usleep(TICK_US);
        uint32_t calls = read_signal(&signals->calls);
        ticks = calls == seen ? ticks + 1 : 0;
        seen = calls;
    }
    __atomic_store_n(&signals->may_end, 1, __ATOMIC_RELEASE);
    return NULL;
}

static CUresult count_call(struct signals *signals, CUresult result) {
    __atomic_add_fetch(&signals->calls, 1, __ATOMIC_RELEASE);
    return result ?: read_signal(&signals->may_end) ? CUDA_ERROR_TIMEOUT : CUDA_SUCCESS;
}

static CUresult cycle_frame(const struct frame_place *place, int device, struct signals *signals) {
    uint64_t bytes = frame_granule_bytes(place);
    CUmemGenericAllocationHandle frame = 0;
    CUdeviceptr page = 0;
    return count_call(signals, REAL(cuMemAddressReserve)(&page, bytes, bytes, 0, 0))
        ?: count_call(signals, REAL(cuMemCreate)(&frame, bytes, &place->properties, 0))
        ?: count_call(signals, REAL(cuMemMap)(page, bytes, 0, frame, 0))
        ?: count_call(signals, frame_grant(place, 1U << device, page, bytes))
        ?: count_call(signals, REAL(cuMemUnmap)(page, bytes))
        ?: count_call(signals, REAL(cuMemRelease)(frame));
}

/* Launches the kernel and waits until it runs. On a card that other processes are using, the kernel
 * may start late. */
static CUresult start_kernel(struct signals *signals) {
    CUfunction kernel = NULL;
    CUresult result =
        own_kernel_load(&kernel, text, "memshim_wait")
            ?: REAL(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&signals}, NULL);
    while (result == CUDA_SUCCESS && !read_signal(&signals->has_started)) {
        result = REAL(cuStreamQuery)(NULL);
        result = result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
    }
    return result;
}

CUresult overlap_try(const struct frame_kind *kind, int device) {
    struct signals *signals = NULL;
    CUresult result =
        REAL(cuMemHostAlloc)((void **)&signals, sizeof *signals, CU_MEMHOSTALLOC_DEVICEMAP);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    *signals = (struct signals){0};
    pthread_t watcher;
    result = start_kernel(signals);
    bool is_watched = result == CUDA_SUCCESS && pthread_create(&watcher, NULL, watch, signals) == 0;
    result = result ?: is_watched ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    result = result ?: cycle_frame(&kind->device, device, signals);
    result = result ?: cycle_frame(&kind->hosts[0], device, signals);
    __atomic_store_n(&signals->may_end, 1, __ATOMIC_RELEASE);
    if (is_watched) {
        pthread_join(watcher, NULL);
    }
    return result ?: REAL(cuCtxSynchronize)();
}
