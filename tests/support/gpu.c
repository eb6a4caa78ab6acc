/* The helpers of gpu.h that call the CUDA driver. */
#include "tests/support/gpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 256, MOST_CONTEXTS = 64 };

__attribute__((weak)) bool gpu_has_controls(void) {
    return true;
}

/* Returns the module of test kernels for the current context, and loads the module on first use.
 * Each context needs its own copy, because a module belongs to one context and is destroyed with
 * it. */
static CUmodule current_module(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        unsigned long long context_id;
        CUmodule module;
    } loaded[MOST_CONTEXTS];
    unsigned long long id = 0;
    OK(cuCtxGetId(NULL, &id));
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i + 1 < MOST_CONTEXTS && loaded[i].module != NULL && loaded[i].context_id != id) {
        i++;
    }
    if (loaded[i].module == NULL || loaded[i].context_id != id) {
        bool is_simulated = dlsym(RTLD_DEFAULT, "simgpu_note_tensor") != NULL;
        OK(cuModuleLoad(&loaded[i].module, build_path(is_simulated ? "tests/support/kernels.so"
                                                                   : "tests/support/kernels.ptx")));
        loaded[i].context_id = id;
    }
    CUmodule module = loaded[i].module;
    pthread_mutex_unlock(&lock);
    return module;
}

CUcontext gpu_start(const char *variables) {
    const char *limit_s = getenv("TEST_TIME_LIMIT_S");
    if (limit_s != NULL) {
        alarm((unsigned)strtoul(limit_s, NULL, 10));
    }
    gpu_configure(variables);
    CUcontext context = NULL;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    current_module();
    return context;
}

CUfunction gpu_kernel(const char *name) {
    CUfunction function = NULL;
    OK(cuModuleGetFunction(&function, current_module(), name));
    return function;
}

CUresult gpu_launch(const char *name, void *arguments, CUstream stream) {
    return cuLaunchKernel(gpu_kernel(name), 1, 1, 1, THREADS, 1, 1, 0, stream, &arguments, NULL);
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

CUresult gpu_add(const char *kernel, CUdeviceptr address, size_t size_bytes, uint32_t add,
                 CUstream stream) {
    return gpu_launch(
        kernel,
        &(struct mix_args){(uint32_t *)address, NULL, (uint32_t)(size_bytes / 4), 1, 1, add},
        stream);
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

uint32_t *gpu_gate(CUstream stream) {
    uint32_t *flag = gpu_flag();
    OK(cuStreamWaitValue32_v2(stream, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    return flag;
}
