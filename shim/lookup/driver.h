/* Calls into the real CUDA driver. memshim exports functions with the driver's names, so a plain
 * call of cuSomething would reach memshim's own hook. Write REAL(cuSomething)(...) instead, for any
 * symbol in symbols.h.
 *
 * The library does not link against libcuda. Each address is looked up at run time, and cached. A
 * lookup calls the dynamic loader, which is forbidden under memshim's lock (shim/process/lock.h),
 * so process_lock resolves all the symbols before it takes the lock. */
#ifndef MEMSHIM_SHIM_LOOKUP_DRIVER_H
#define MEMSHIM_SHIM_LOOKUP_DRIVER_H

/* The hooks are defined against NVIDIA's declarations. That checks their types, and this pragma
 * exports them from a library whose other symbols are hidden. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "core/base.h"
#include "shim/lookup/symbols.h"

#define HOOK_NUMBER(symbol, name, version, per_thread) SYMBOL_##symbol,
#define CALL_NUMBER(symbol) SYMBOL_##symbol,
enum symbol { HOOKS(HOOK_NUMBER) CALLS(CALL_NUMBER) SYMBOLS };

/* The cache of addresses. An entry is NULL until its symbol has been found. */
extern void *driver_functions[SYMBOLS];

/* Looks the symbol up, caches its address and returns the address. The result is never NULL. If the
 * symbol is missing, or the caller holds the lock, the result is a stub that returns
 * CUDA_ERROR_NOT_SUPPORTED. */
void *driver_resolve(enum symbol symbol);
/* Looks every symbol up and sets driver_is_resolved, so that no call under the lock needs a lookup.
 * Does nothing if the driver is not loaded yet. */
void driver_resolve_all(void);
extern bool driver_is_resolved;

/* Calls driver_resolve_all, unless that function has already succeeded. */
static inline void driver_prepare(void) {
    if (!__atomic_load_n(&driver_is_resolved, __ATOMIC_ACQUIRE)) {
        driver_resolve_all();
    }
}

/* Marks a function on the path of the dlsym hook. A sanitizer calls dlsym while it starts, before
 * instrumented code can run, so such a function must not be instrumented. */
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *dlsym_function(void *handle, const char *name);
/* Returns glibc's dlsym, as opposed to memshim's hook of the same name. */
dlsym_function *dlsym_real(void);

/* Returns the next definition of `symbol` after memshim's (RTLD_NEXT). Failing that, returns the
 * definition in `library`, if that library is already loaded. Returns NULL if there is neither.
 * Call this without the lock. */
void *driver_find_next(const char *symbol, const char *library);

/* Returns the name of the result, or "an unknown error". Never returns NULL. */
const char *driver_error_name(CUresult result);
/* Returns the device's compute capability as one number, such as 89 for 8.9, or 0 on failure. */
int driver_architecture(CUdevice device);

/* Returns whether the address `code` is in a library whose file name starts with `prefix`. */
bool driver_is_in_library(const void *code, const char *prefix);

static inline void *driver_function(enum symbol symbol) {
    void *function = __atomic_load_n(&driver_functions[symbol], __ATOMIC_RELAXED);
    return function != NULL ? function : driver_resolve(symbol);
}

#define REAL(symbol) ((__typeof__(&(symbol)))driver_function(SYMBOL_##symbol))

#endif
