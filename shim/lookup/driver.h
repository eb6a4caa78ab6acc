/* The real driver, reached through REAL(cuSomething)(...). */
#ifndef MEMSHIM_SHIM_LOOKUP_DRIVER_H
#define MEMSHIM_SHIM_LOOKUP_DRIVER_H

/* The hooks take their types, and their being exported, from NVIDIA's declarations. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "core/base.h"
#include "shim/lookup/symbols.h"

#define HOOK_NUMBER(symbol, name, version, per_thread) SYMBOL_##symbol,
#define CALL_NUMBER(symbol) SYMBOL_##symbol,
enum symbol { HOOKS(HOOK_NUMBER) CALLS(CALL_NUMBER) SYMBOLS };

extern void *driver_functions[SYMBOLS];

/* Never NULL: a missing symbol gives a function that returns CUDA_ERROR_NOT_SUPPORTED. */
void *driver_resolve(enum symbol symbol);
/* Looks every symbol up, once the driver is loaded, so that no call under the lock has to. */
void driver_resolve_all(void);
extern bool driver_is_resolved;

static inline void driver_prepare(void) {
    if (!__atomic_load_n(&driver_is_resolved, __ATOMIC_ACQUIRE)) {
        driver_resolve_all();
    }
}

/* Sanitizers call dlsym before they can check anything. */
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *dlsym_function(void *handle, const char *name);
/* glibc's, and not the hook on it. */
dlsym_function *dlsym_real(void);

/* The definition that follows the shim's, or else the one in a loaded library. May be NULL. */
void *driver_find_next(const char *symbol, const char *library);

const char *driver_error_name(CUresult result);
/* The compute capability as one number, such as 89; or 0. */
int driver_architecture(CUdevice device);

/* Whether the code is in a library whose file name starts so. */
bool driver_is_in_library(const void *code, const char *prefix);

static inline void *driver_function(enum symbol symbol) {
    void *function = __atomic_load_n(&driver_functions[symbol], __ATOMIC_RELAXED);
    return function != NULL ? function : driver_resolve(symbol);
}

#define REAL(symbol) ((__typeof__(&(symbol)))driver_function(SYMBOL_##symbol))

#endif
