/* Decides what a program gets when it looks up a driver function with dlsym or cuGetProcAddress:
 * - memshim's hook, if the function is hooked;
 * - the driver's own function, if harmless.inc lists it as needing no hook;
 * - otherwise a wrapper that treats each call as work that may touch any page (unknown.h).
 *
 * wrappers.c also holds the hooks on cuGetProcAddress. */
#ifndef MEMSHIM_SHIM_HOOKS_WRAPPERS_H
#define MEMSHIM_SHIM_HOOKS_WRAPPERS_H

#include "shim/lookup/driver.h"

static inline bool wrappers_is_driver_name(const char *name) {
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

/* Returns what dlsym should answer for `symbol`, which the driver defines as `real`. Returns NULL
 * if the function needs a wrapper and none is left. */
void *wrapper_for_symbol(const char *symbol, void *real);

/* Returns the hook on the driver function `symbol`, or NULL if that function is not hooked. */
void *wrappers_find_hook(const char *symbol);
/* Returns whether the symbol is hooked or is listed as harmless. */
bool wrappers_know(const char *symbol);

#endif
