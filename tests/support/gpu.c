#include "tests/support/gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static CUmodule module;

void gpu_expect(CUresult result, CUresult expected, const char *call, const char *file, int line) {
    if (result != expected) {
        fprintf(stderr, "%s:%d: %s returned %d, not %d\n", file, line, call, result, expected);
        abort();
    }
}

void gpu_configure(const char *variables) {
    setenv("MEMSHIM_REPORT", "off", 0);
    setenv("MEMSHIM_LOG", "quiet", 0);
    char text[1024];
    char *rest = text;
    snprintf(text, sizeof text, "%s", variables);
    for (char *name = strsep(&rest, "="); rest != NULL; name = strsep(&rest, "=")) {
        setenv(name, strsep(&rest, " "), 1);
    }
}

const char *build_path(const char *relative) {
    static _Thread_local char path[2 * PATH_MAX];
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL) {
        abort();
    }
    *strrchr(self, '/') = '\0';
    *strrchr(self, '/') = '\0';
    snprintf(path, sizeof path, "%s/%s", self, relative);
    return path;
}

CUcontext gpu_start(const char *variables) {
    gpu_configure(variables);
    CUcontext context = NULL;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuModuleLoad(&module, build_path("tests/support/kernels.so")));
    return context;
}

CUfunction gpu_kernel(const char *name) {
    CUfunction function = NULL;
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

CUresult gpu_launch(const char *name, void *arguments, CUstream stream) {
    return cuLaunchKernel(gpu_kernel(name), 1, 1, 1, 1, 1, 1, 0, stream, &arguments, NULL);
}

CUstream gpu_stream(void) {
    CUstream stream = NULL;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUdeviceptr gpu_alloc(size_t size_bytes) {
    CUdeviceptr address = 0;
    OK(cuMemAlloc_v2(&address, size_bytes));
    return address;
}

CUdeviceptr gpu_filled(size_t size_bytes, uint32_t word) {
    CUdeviceptr address = gpu_alloc(size_bytes);
    OK(cuMemsetD32_v2(address, word, size_bytes / 4));
    OK(cuStreamSynchronize(NULL));
    return address;
}

CUresult gpu_add(const char *kernel, CUdeviceptr address, size_t size_bytes, uint32_t add, CUstream stream) {
    return gpu_launch(kernel, &(struct mix_args){(uint32_t *)address, NULL, (uint32_t)(size_bytes / 4), 1, 1, add}, stream);
}

bool gpu_holds(CUdeviceptr address, size_t size_bytes, uint32_t word) {
    uint32_t *words = malloc(size_bytes);
    OK(cuMemcpyDtoH_v2(words, address, size_bytes));
    bool holds = words[0] == word && memcmp(words, words + 1, size_bytes - 4) == 0;
    free(words);
    return holds;
}

void gpu_churn(size_t size_bytes) {
    OK(cuMemFree_v2(gpu_filled(size_bytes, 0)));
}

uint32_t *gpu_flag(void) {
    void *flag = NULL;
    OK(cuMemHostAlloc(&flag, sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP));
    *(uint32_t *)flag = 0;
    return flag;
}

void gpu_tensor_event(CUdeviceptr address, int64_t size_bytes) {
    static _Thread_local void (*report)(void *, int64_t, size_t, size_t, uint16_t);
    if (report == NULL) {
        report = dlsym(RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
    }
    if (report != NULL) {
        report((void *)address, size_bytes, 0, 0, 1);
    }
}
