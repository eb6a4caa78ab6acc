#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_SETTINGS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_SETTINGS_H

#include <stdint.h>

/* MEMSHIM_VETTED, with the file that it names after an @ read in. Call it without the lock. */
const char *settings_vetted(void);
/* How far outside its tensors the kernel may index, if its entry says so; else 0. */
uint32_t settings_reach_bytes(const char *kernel_name);

#endif
