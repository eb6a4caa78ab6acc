/* Reads the size of the batch from attention's grid and from cuDNN's tensors. Where either is in
 * doubt it errs upward, since advice needs to be sure only that a batch cannot shrink. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_BATCH_H
#define MEMSHIM_SHIM_FRAMEWORKS_BATCH_H

#include "core/base.h"

/* The axes of a kernel's grid whose product is at least its batch, as a mask. */
enum { BATCH_ALONG_Y = 1, BATCH_ALONG_Z = 2 };

/* 0 for any kernel but the forward kernels of attention. */
unsigned batch_axes(const char *kernel_name);
/* These two need the lock. The second is for each attribute that cuDNN has accepted. */
void batch_see_grid(unsigned axes, unsigned grid_y, unsigned grid_z);
void batch_see_attribute(const void *descriptor, int name, int64_t count, const void *elements);

#endif
