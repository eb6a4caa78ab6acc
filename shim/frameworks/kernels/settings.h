/* Reads MEMSHIM_VETTED, in which the user lists kernels that are trusted to reach memory only
 * through their parameters. kernels.c checks each new kernel against the list. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_SETTINGS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_SETTINGS_H

#include <stdint.h>

/* Returns the value of MEMSHIM_VETTED or, if the value is @FILE, the contents of that file. The
 * first call reads the file. Call it without the lock. */
const char *settings_vetted(void);
/* Returns how many bytes outside its tensors the kernel may index, according to a ":reach=" after
 * its name in MEMSHIM_VETTED. Returns 0 if the list gives no reach for the kernel. */
uint32_t settings_reach_bytes(const char *kernel_name);

#endif
