/* What a program gets when it looks up one of the driver's functions: a hook, the function
 * itself if it is known to be harmless, or else a wrapper that treats it as unbounded work. */
#ifndef MEMSHIM_SHIM_HOOKS_WRAPPERS_H
#define MEMSHIM_SHIM_HOOKS_WRAPPERS_H

#include "shim/lookup/driver.h"

void *wrapper_for_symbol(const char *symbol, void *real);

/* Whether the symbol is hooked or harmless. */
bool wrappers_know(const char *symbol);

#endif
