/* Sets a device up when the program first uses a context on it: chooses its limit and page size,
 * and adds it to the pager. A device that cannot be managed is only observed (rule 8). */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_DEVICE_SETUP_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_DEVICE_SETUP_H

#include "shim/cuda/device/devices.h"

/* It needs the lock, and the device's first context must be current. `verdict` is what the probe
 * found, or NULL if memory is not being managed. */
void device_setup_run(int device, const struct probe_verdict *verdict);

#endif
