#include "tools/doctor/probe.h"
#include "shim/cuda/kernels/copy_kernel.h"
#include "shim/cuda/probe/probe.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 256, MOST_BLOCKS = 4096, TRIAL_MS = 20000, HOLD_US = 1500000, SETTLE_US = 50000 };

size_t page_bytes;

static struct frame_kind frame_kind;
static CUfunction copy_kernel;

void probe_end(int outcome, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs(KEY_DETAIL "=", stdout);
    vprintf(format, arguments);
    va_end(arguments);
    puts("");
    fflush(stdout);
    _exit(outcome);
}

void probe_check(CUresult result, const char *call) {
    const char *name = NULL;
    if (result != CUDA_SUCCESS) {
        probe_end(PROBE_FAILED, "%.*s gave %s", (int)strcspn(call, "("), call,
                  cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error");
    }
}

/* Runs the library's start-up probe to learn which kinds of frame work, and ends the check if no
 * kind of host frame does. The start-up probe caches its result. The doctor's first check
 * (host_pages) refreshes that cache, for the later checks and for the user's jobs. If only the TMA
 * trial failed, host frames are still available and the check continues. */
static void choose_frames(const struct check *check) {
    static char visible[PATH_MAX];
    struct probe_verdict verdict;
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    snprintf(visible, sizeof visible, "CUDA_VISIBLE_DEVICES=%s", list != NULL ? list : "");
    probe_run((struct probe_request){.library = getenv(VARIABLE_LIBRARY),
                                     .visible_devices = list != NULL ? visible : NULL,
                                     .trial_ms = TRIAL_MS,
                                     .is_afresh = check == driver_checks},
              &verdict);
    if (verdict.frames.host_count == 0) {
        *(strstr(verdict.failure, "; this result") ?: strrchr(verdict.failure, ')')) = '\0';
        probe_end(verdict.is_unsure ? PROBE_UNSURE : PROBE_FAILED, "%s)", verdict.failure);
    }
    frame_kind = verdict.frames;
}

static void start(const struct check *check, bool uses_frames) {
    CUcontext context = NULL;
    OK(cuInit(0));
    if (uses_frames) {
        choose_frames(check);
    }
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    page_bytes = MAX(uses_frames ? frame_kind_granule_bytes(&frame_kind) : 0, 2 * MIB);
    OK(uses_frames ? copy_kernel_load(&copy_kernel) : CUDA_SUCCESS);
    fputs(LINE_STARTED, stdout);
    fflush(stdout);
}

int probe_attribute(CUdevice_attribute attribute) {
    int value = 0;
    return cuDeviceGetAttribute(&value, attribute, 0) == CUDA_SUCCESS ? value : 0;
}

CUstream probe_stream(void) {
    CUstream stream = NULL;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

/* simgpu executes only kernels that were compiled for the CPU, so it gets kernels.so. A real driver
 * gets kernels.ptx. */
const char *probe_kernels_path(void) {
    static char path[2 * PATH_MAX];
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) != NULL) {
        *strrchr(self, '/') = '\0';
        snprintf(path, sizeof path, "%s/kernels.%s", self,
                 dlsym(RTLD_DEFAULT, "simgpu_stats") != NULL ? "so" : "ptx");
    }
    return path;
}

CUfunction probe_kernel(const char *name) {
    static CUmodule module;
    if (module == NULL) {
        OK(cuModuleLoad(&module, probe_kernels_path()));
    }
    CUfunction function = NULL;
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

void probe_launch(const char *name, CUdeviceptr words, size_t size_bytes, uint32_t amount,
                  CUstream stream) {
    struct words_args args = {(uint32_t *)words, (uint32_t)(size_bytes / 4), amount};
    OK(cuLaunchKernel(probe_kernel(name), MIN(args.count / THREADS + 1, MOST_BLOCKS), 1, 1, THREADS,
                      1, 1, 0, stream, (void *[]){&args}, NULL));
}

void probe_copy(CUdeviceptr to, CUdeviceptr from, size_t size_bytes, uint32_t word,
                CUstream stream) {
    OK(copy_kernel_launch(copy_kernel,
                          (struct kernel_copy){{to, 0, 0}, {from, 0, 0}, size_bytes, 1, 1, word},
                          stream));
}

/* Copies one page at a time into ordinary device memory and from there to the CPU. This route
 * depends the least on the driver behaviour that the checks are testing. */
void probe_expect(CUdeviceptr words, size_t size_bytes, uint32_t value) {
    static CUdeviceptr plain;
    OK(plain == 0 ? cuMemAlloc_v2(&plain, page_bytes) : CUDA_SUCCESS);
    uint32_t *found = malloc(page_bytes);
    OK(found != NULL ? cuCtxSynchronize() : CUDA_ERROR_OUT_OF_MEMORY);
    for (size_t at = 0; at < size_bytes; at += page_bytes) {
        size_t piece_bytes = MIN(page_bytes, size_bytes - at);
        OK(cuMemcpyDtoDAsync_v2(plain, words + at, piece_bytes, NULL));
        OK(cuMemcpyDtoH_v2(found, plain, piece_bytes));
        for (size_t i = 0; found != NULL && i < piece_bytes / 4; i++) {
            if (found[i] != value) {
                probe_end(PROBE_FAILED, "word %zu is %u, not %u", at / 4 + i, found[i], value);
            }
        }
    }
    free(found);
}

static void *release_later(void *flag) {
    usleep(HOLD_US);
    probe_release(flag);
    return NULL;
}

uint32_t *probe_hold(CUstream stream) {
    void *flag = NULL;
    pthread_t releaser;
    OK(cuMemHostAlloc(&flag, sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP));
    *(uint32_t *)flag = 0;
    OK(cuLaunchKernel(probe_kernel("hold"), 1, 1, 1, 1, 1, 1, 0, stream,
                      (void *[]){&(struct hold_args){flag}}, NULL));
    usleep(SETTLE_US);
    OK(pthread_create(&releaser, NULL, release_later, flag) == 0 ? CUDA_SUCCESS
                                                                 : CUDA_ERROR_OPERATING_SYSTEM);
    pthread_detach(releaser);
    return flag;
}

bool probe_release(uint32_t *flag) {
    return __atomic_exchange_n(flag, 1, __ATOMIC_ACQ_REL) != 0;
}

void probe_load(const char *library) {
    int version = 0;
    OK(cuDriverGetVersion(&version));
    for (int major = version / 1000; major >= 12; major--) {
        char name[64];
        snprintf(name, sizeof name, "%s.so.%d", library, major);
        if (dlopen(name, RTLD_NOW | RTLD_GLOBAL) != NULL) {
            return;
        }
    }
}

struct frame probe_frame(enum tier tier, size_t size_bytes) {
    struct frame frame = {0};
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0;
         i < (tier == TIER_HOST ? frame_kind.host_count : 1) && result != CUDA_SUCCESS; i++) {
        frame.place = tier == TIER_HOST ? &frame_kind.hosts[i] : &frame_kind.device;
        result = cuMemCreate(&frame.handle, size_bytes, &frame.place->properties, 0);
    }
    probe_check(result, "cuMemCreate");
    return frame;
}

CUdeviceptr probe_reserve(size_t size_bytes) {
    CUdeviceptr address = 0;
    OK(cuMemAddressReserve(&address, size_bytes, page_bytes, 0, 0));
    return address;
}

void probe_map(CUdeviceptr address, size_t size_bytes, struct frame frame) {
    OK(cuMemMap(address, size_bytes, 0, frame.handle, 0));
    probe_check(frame_grant(frame.place, 1, address, size_bytes), "cuMemSetAccess");
}

CUdeviceptr probe_memory(enum tier tier, size_t size_bytes) {
    CUdeviceptr address = probe_reserve(size_bytes);
    probe_map(address, size_bytes, probe_frame(tier, size_bytes));
    static CUdeviceptr zeros;
    OK(zeros == 0 ? cuMemAlloc_v2(&zeros, page_bytes) : CUDA_SUCCESS);
    OK(cuMemsetD8Async(zeros, 0, page_bytes, NULL));
    for (size_t at = 0; at < size_bytes; at += page_bytes) {
        OK(cuMemcpyDtoDAsync_v2(address + at, zeros, page_bytes, NULL));
    }
    OK(cuCtxSynchronize());
    return address;
}

int main(int count, char **arguments) {
    const struct check *const lists[] = {driver_checks, copy_checks, kernel_checks, shim_checks,
                                         measurements};
    for (size_t i = 0; count == 2 && i < COUNT(lists); i++) {
        for (const struct check *check = lists[i]; check->name != NULL; check++) {
            if (strcmp(check->name, arguments[1]) == 0) {
                start(check, lists[i] != shim_checks && check != measurements);
                check->run();
                return PROBE_PASSED;
            }
        }
    }
    fputs("usage: probe CHECK, as `memshim doctor` runs it\n", stderr);
    return 2;
}
