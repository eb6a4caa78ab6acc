/* The kernels that reach memory only through pointers in their parameters. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_VETTED_H
#define MEMSHIM_SHIM_FRAMEWORKS_VETTED_H

#include <stdbool.h>

/* `additions` is MEMSHIM_VETTED. */
bool vetted_allows(const char *kernel_name, const char *additions);

#endif
