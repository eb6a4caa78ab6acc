/* Reads the batch size from the launch grid of an attention kernel, for the profile. The result may
 * be a multiple of the program's own batch size, as with windowed attention or classifier-free
 * guidance. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_BATCH_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_BATCH_H

#include "core/base.h"

/* Only the forward kernels of attention have the batch as an axis of their grid. */
enum batch_axis { BATCH_NOT_IN_GRID, BATCH_ALONG_Y, BATCH_ALONG_Z };

/* Returns which axis of the kernel's grid is the batch size, or BATCH_NOT_IN_GRID. */
enum batch_axis batch_axis_of(const char *kernel_name);
/* Passes one launch's batch size to the profile. `axis` must not be BATCH_NOT_IN_GRID. Needs the
 * lock. */
void batch_see_grid(enum batch_axis axis, unsigned grid_y, unsigned grid_z);

#endif
