/* What a program gets when it looks up one of the driver's functions: a hook, the function
 * itself if it is known to be harmless, or else a wrapper that treats it as unbounded work. */
#ifndef MEMSHIM_SHIM_HOOKS_WRAPPERS_H
#define MEMSHIM_SHIM_HOOKS_WRAPPERS_H

#include "shim/lookup/driver.h"

static inline bool wrappers_is_driver_name(const char *name) {
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

void *wrapper_for_symbol(const char *symbol, void *real);

/* NULL unless the symbol is hooked. */
void *wrappers_find_hook(const char *symbol);
/* Whether the symbol is hooked or harmless. */
bool wrappers_know(const char *symbol);

#endif
