#include "tools/doctor/probe.h"
#include "shim/cuda/frame_kind.h"
#include "shim/lookup/dlsym.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 256, MOST_BLOCKS = 4096 };

size_t page_bytes;

static struct frame_kind frame_kind;

/* For the shim's own TMA probe, which is linked in. */
dlsym_function *dlsym_real(void) {
    return dlsym;
}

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

void probe_start(void) {
    CUcontext context = NULL;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    frame_kind = frame_kind_of(0);
    page_bytes = MAX(frame_granule_bytes(&frame_kind), 2 * MIB);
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

/* simgpu executes only kernels that were built for the host. */
CUfunction probe_kernel(const char *name) {
    static CUmodule module;
    char self[PATH_MAX];
    if (module == NULL && realpath("/proc/self/exe", self) != NULL) {
        char path[2 * PATH_MAX];
        *strrchr(self, '/') = '\0';
        snprintf(path, sizeof path, "%s/kernels.%s", self,
                 dlsym(RTLD_DEFAULT, "simgpu_stats") != NULL ? "so" : "ptx");
        OK(cuModuleLoad(&module, path));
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

/* It reads a page at a time, which assumes the least. */
void probe_expect(CUdeviceptr words, size_t size_bytes, uint32_t value) {
    uint32_t *found = malloc(page_bytes);
    OK(found != NULL ? cuCtxSynchronize() : CUDA_ERROR_OUT_OF_MEMORY);
    for (size_t at = 0; at < size_bytes; at += page_bytes) {
        size_t piece_bytes = MIN(page_bytes, size_bytes - at);
        OK(cuMemcpyDtoH_v2(found, words + at, piece_bytes));
        for (size_t i = 0; found != NULL && i < piece_bytes / 4; i++) {
            if (found[i] != value) {
                probe_end(PROBE_FAILED, "word %zu is %u, not %u", at / 4 + i, found[i], value);
            }
        }
    }
    free(found);
}

CUmemGenericAllocationHandle probe_frame(enum tier tier, size_t size_bytes) {
    CUmemGenericAllocationHandle frame = 0;
    OK(cuMemCreate(&frame, size_bytes, &frame_kind.properties[tier], 0));
    return frame;
}

CUdeviceptr probe_reserve(size_t size_bytes) {
    CUdeviceptr address = 0;
    OK(cuMemAddressReserve(&address, size_bytes, page_bytes, 0, 0));
    return address;
}

void probe_grant(CUdeviceptr address, size_t size_bytes) {
    CUmemAccessDesc grant = {{.type = CU_MEM_LOCATION_TYPE_DEVICE},
                             CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemSetAccess(address, size_bytes, &grant, 1));
}

void probe_map(CUdeviceptr address, size_t size_bytes, CUmemGenericAllocationHandle frame) {
    OK(cuMemMap(address, size_bytes, 0, frame, 0));
    probe_grant(address, size_bytes);
}

CUdeviceptr probe_memory(enum tier tier, size_t size_bytes) {
    CUdeviceptr address = probe_reserve(size_bytes);
    probe_map(address, size_bytes, probe_frame(tier, size_bytes));
    OK(cuMemsetD32_v2(address, 0, size_bytes / 4));
    OK(cuCtxSynchronize());
    return address;
}

int main(int count, char **arguments) {
    const struct check *const lists[] = {driver_checks, shim_checks, measurements};
    for (size_t i = 0; count == 2 && i < COUNT(lists); i++) {
        for (const struct check *check = lists[i]; check->name != NULL; check++) {
            if (strcmp(check->name, arguments[1]) == 0) {
                probe_start();
                check->run();
                return PROBE_PASSED;
            }
        }
    }
    fputs("usage: probe CHECK, as `memshim doctor` runs it\n", stderr);
    return 2;
}
