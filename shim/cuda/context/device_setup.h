/* Sets up a device when the program first uses a context on it: chooses the device's memory limit
 * and page size, and adds the device to the pager. A device that cannot be managed is only
 * observed: the driver serves its allocations, and memshim reports on them (safety rule 8,
 * docs/architecture.md). */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_DEVICE_SETUP_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_DEVICE_SETUP_H

#include "shim/cuda/device/devices.h"

/* The caller must hold the lock, and the device's first context must be current. `verdict` is the
 * probe's result, or NULL if memory is not being managed. */
void device_setup_run(int device, const struct probe_verdict *verdict);

#endif
