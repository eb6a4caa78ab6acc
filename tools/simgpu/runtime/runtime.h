/* The internal header of libsimgpu_runtime.so, a stand-in for the runtime of CUDA 12 and 13, cuBLAS
 * and cuDNN. It is preloaded over the real libraries, because NVIDIA's runtime needs private driver
 * tables that simgpu does not have.
 *
 * The stand-in reaches the driver as the real runtime does, so that a pager's hooks are tested the
 * same way: it calls dlopen, finds cuGetProcAddress_v2 with dlsym, and looks up each function by
 * name and version. Runtime errors have the same numbers as the driver's errors. */
#ifndef SIMGPU_RUNTIME_H
#define SIMGPU_RUNTIME_H

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* Returns the driver function that cuGetProcAddress gives, and keeps it in `*cache`. If there is
 * none, returns a stub that fails with CUDA_ERROR_NOT_SUPPORTED. */
void *runtime_lookup(void **cache, const char *name, int version);
/* Returns a symbol of libcuda.so.1 by dlsym, or NULL. */
void *runtime_driver_symbol(const char *name);

/* Evaluates to the driver's function `name` at `version`, cast to the type of `symbol`. */
#define DRIVER_AS(symbol, name, version)                               \
    ({                                                                 \
        static void *cached;                                           \
        (__typeof__(&(symbol)))runtime_lookup(&cached, name, version); \
    })
#define DRIVER(name) DRIVER_AS(name, #name, 12000)
#define DRIVER_V2(name) DRIVER_AS(name##_v2, #name, 12000)

/* Calls cuInit unless it has already succeeded, and returns the result. */
CUresult runtime_init(void);
/* Gets the device's primary context, which is retained on first use and never released. */
CUresult runtime_primary_context(int device, CUcontext *context);
/* Initialises the driver, and makes device 0's primary context current if the thread has no current
 * context. */
CUresult runtime_use_context(void);
/* Returns `result` as a runtime error. Any failure except "not ready" also becomes the thread's
 * last error. */
cudaError_t runtime_result(CUresult result);

/* Evaluates `call` only if `preparation` succeeds, and passes the outcome to runtime_result. */
#define AFTER(preparation, call)                                      \
    ({                                                                \
        CUresult prepared = preparation();                            \
        runtime_result(prepared != CUDA_SUCCESS ? prepared : (call)); \
    })
#define WITH_DRIVER(call) AFTER(runtime_init, call)
#define WITH_CONTEXT(call) AFTER(runtime_use_context, call)

#endif
