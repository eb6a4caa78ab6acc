/* A stand-in for the runtime and cuBLAS of CUDA 12 and 13, preloaded over the real ones.
 *
 * It reaches the driver as they do: dlopen, one dlsym of cuGetProcAddress_v2, and a
 * versioned lookup for every call. Runtime errors share the driver's numbers. */
#ifndef SIMGPU_RUNTIME_H
#define SIMGPU_RUNTIME_H

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

void *runtime_lookup(void **cache, const char *name, int version);
void *runtime_driver_symbol(const char *name);

/* The driver's `name` at `version`, which has the type of `symbol`. */
#define DRIVER_AS(symbol, name, version)                               \
    ({                                                                 \
        static void *cached;                                           \
        (__typeof__(&(symbol)))runtime_lookup(&cached, name, version); \
    })
#define DRIVER(name) DRIVER_AS(name, #name, 12000)
#define DRIVER_V2(name) DRIVER_AS(name##_v2, #name, 12000)

CUresult runtime_init(void);
CUresult runtime_primary_context(int device, CUcontext *context);
/* Makes the thread's device's primary context current, unless one already is. */
CUresult runtime_use_context(void);
/* Records the thread's last error. */
cudaError_t runtime_result(CUresult result);

#define AFTER(preparation, call)                                      \
    ({                                                                \
        CUresult prepared = preparation();                            \
        runtime_result(prepared != CUDA_SUCCESS ? prepared : (call)); \
    })
#define WITH_DRIVER(call) AFTER(runtime_init, call)
#define WITH_CONTEXT(call) AFTER(runtime_use_context, call)

#endif
