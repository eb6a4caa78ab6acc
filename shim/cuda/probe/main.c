/* The main function of the probe's child process (child.h). memshim's library is also an
 * executable, so the probe needs no separate program to be installed and found. The child receives
 * `struct trials` on CHILD_CHANNEL, runs the remaining trials, and sends the structure back before
 * and after each trial. The child exits after its trials, and so frees nothing. */
#include "shim/cuda/kernels/copy_kernel.h"
#include "shim/cuda/probe/access.h"
#include "shim/cuda/probe/digests.h"
#include "shim/cuda/probe/overlap.h"
#include "shim/cuda/probe/pace.h"
#include "shim/cuda/probe/trials.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRY(call)                    \
    do {                             \
        CUresult tried = (call);     \
        if (tried != CUDA_SUCCESS) { \
            return tried;            \
        }                            \
    } while (0)

enum { WORD = sizeof(uint32_t), SPAN = 1024 };

static struct trials trials;
static CUdevice device;
static CUfunction kernel;
/* SPAN bytes of ordinary device memory. */
static CUdeviceptr plain;

/* Starts CUDA, and creates a context on the card whose UUID the parent sent. */
static CUresult start(void) {
    int count = 0;
    CUcontext context = NULL;
    TRY(REAL(cuInit)(0));
    TRY(REAL(cuDeviceGetCount)(&count));
    for (device = 0; device < count; device++) {
        CUuuid card;
        TRY(REAL(cuDeviceGetUuid_v2)(&card, device));
        if (memcmp(&card, &trials.card, sizeof card) == 0) {
            TRY(REAL(cuCtxCreate_v2)(&context, 0, device));
            return REAL(cuMemAlloc_v2)(&plain, SPAN);
        }
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

static CUresult map_frame(CUdeviceptr *page, int trial) {
    struct frame_place place = trials_place(&trials, trial, device);
    uint64_t size_bytes = frame_granule_bytes(&place);
    CUmemGenericAllocationHandle frame = 0;
    TRY(REAL(cuMemCreate)(&frame, size_bytes, &place.properties, 0));
    TRY(REAL(cuMemAddressReserve)(page, size_bytes, size_bytes, 0, 0));
    TRY(REAL(cuMemMap)(*page, size_bytes, 0, frame, 0));
    return frame_grant(&place, 1U << device, *page, size_bytes);
}

/* `fill` and `expect` write and read a page only as the shim does: by copies to and from ordinary
 * device memory. */
static CUresult fill(CUdeviceptr page, uint32_t word) {
    TRY(REAL(cuMemsetD32Async)(plain, word, SPAN / WORD, NULL));
    TRY(REAL(cuMemcpyDtoDAsync_v2)(page, plain, SPAN, NULL));
    return REAL(cuMemsetD32Async)(plain, 0, SPAN / WORD, NULL);
}

static CUresult expect(CUdeviceptr address, uint32_t word) {
    uint32_t found = 0;
    TRY(REAL(cuMemcpyDtoDAsync_v2)(plain, address, WORD, NULL));
    TRY(REAL(cuMemcpyDtoH_v2)(&found, plain, WORD));
    return found == word ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

static CUresult copy_by_kernel(CUdeviceptr page, uint32_t word) {
    struct kernel_copy copy = {{page + SPAN, 0, 0}, {page, 0, 0}, SPAN, 1, 1, 0};
    TRY(kernel != NULL ? CUDA_SUCCESS : copy_kernel_load(&kernel));
    TRY(copy_kernel_launch(kernel, copy, NULL));
    return expect(page + SPAN, word);
}

static CUresult run(int trial) {
    if (trial == TRIAL_OVERLAP) {
        struct frame_kind kind = trials_frames(&trials, device);
        return overlap_try(&kind, device);
    }
    const uint32_t word = 0x6d656d00 + (uint32_t)trial;
    CUdeviceptr page = 0;
    TRY(map_frame(&page, trial == TRIAL_KERNEL || trial == TRIAL_DIGEST
                             ? trials_first_passed(&trials, TRIAL_DEVICE, DEVICE_TRIES)
                         : trial == TRIAL_TMA
                             ? trials_first_passed(&trials, TRIAL_HOST, TRIAL_TMA - TRIAL_HOST)
                             : trial));
    if (trial == TRIAL_DIGEST) {
        return digests_try(page);
    }
    TRY(fill(page, word));
    TRY(expect(page, word));
    if (trial == TRIAL_TMA) {
        TRY(access_by_tma(page, page + SPAN));
        return expect(page + SPAN, word);
    }
    TRY(trial >= TRIAL_KERNEL ? copy_by_kernel(page, word) : CUDA_SUCCESS);
    if (trial >= TRIAL_HOST && trials.remap_kib == 0) {
        struct frame_place host = trials_place(&trials, trial, device);
        struct frame_kind kind = trials_frames(&trials, device);
        trials.remap_kib = pace_remap_kib(&kind.device, device, page, frame_granule_bytes(&host));
        trials.in_place_ns_per_mib =
            pace_in_place_ns_per_mib(kernel, page, frame_granule_bytes(&host));
    }
    return CUDA_SUCCESS;
}

static void report_outcome(int trial, enum outcome outcome) {
    trials.outcomes[trial] = (char)outcome;
    send(CHILD_CHANNEL, &trials, sizeof trials, MSG_NOSIGNAL);
}

static bool conclude(int trial, CUresult result) {
    trials.errors[trial] = result;
    report_outcome(trial, result == CUDA_SUCCESS               ? PASSED
                          : result == CUDA_ERROR_OUT_OF_MEMORY ? CUT_SHORT
                                                               : FAILED);
    return result == CUDA_SUCCESS;
}

/* After a GPU fault this process cannot use CUDA. The child then exits, and the parent starts
 * another child for the remaining trials. */
int main(int count, char **arguments) {
    if (count != 2 || recv(CHILD_CHANNEL, &trials, sizeof trials, MSG_TRUNC) != sizeof trials) {
        fputs("This is memshim " MEMSHIM_VERSION "'s library. Preload it, or use `memshim run`.\n",
              stderr);
        return 2;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    syscall(SYS_close_range, CHILD_CHANNEL + 1, ~0U, 0);
    bool is_usable = conclude(TRIAL_START, dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) != NULL
                                               ? start()
                                               : CUDA_ERROR_FILE_NOT_FOUND);
    for (int trial = 0; is_usable && (trial = trials_next(&trials)) != TRIALS;) {
        report_outcome(trial, RUNNING);
        is_usable = conclude(trial, run(trial)) || REAL(cuCtxSynchronize)() == CUDA_SUCCESS;
    }
    _exit(0);
}

#if !__GLIBC_PREREQ(2, 34)
/* Before glibc 2.34, the start-up code calls these two functions, and glibc's own versions cannot
 * be linked into a shared library. They can be empty: this library has no constructors, and the
 * dynamic loader runs its destructors. */
void run_constructors(void) __asm__("__libc_csu_init");
void run_destructors(void) __asm__("__libc_csu_fini");

void run_constructors(void) {
}

void run_destructors(void) {
}
#endif
