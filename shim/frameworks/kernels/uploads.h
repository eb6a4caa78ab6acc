/* Finds the footprint of the two PyTorch kernels with which FSDP2 packs and unpacks every layer:
 * chunk_cat and split_with_sizes_copy.
 *
 * Those kernels find their tensors through a table of pointers in device memory, which memshim
 * cannot read. But PyTorch uploads the table from pinned memory, on the same stream, just before
 * the launch. So the hooks on copies keep the first 32 KiB of the latest few uploads, and the hook
 * on launches takes the footprint from the pointers in the thread's latest upload. If the thread
 * submitted other work between the upload and the launch, the launch stays unbounded. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_UPLOADS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_UPLOADS_H

#include "shim/cuda/copy/box.h"
#include "shim/cuda/submit/submission.h"
#include "shim/frameworks/kernels/kernels.h"

/* Call this before each copy, without the lock. The function does nothing unless one of the two
 * kernels has been launched and `thread.is_under_pressure` is set. */
void uploads_note(const struct transfer *transfer, CUstream stream);

/* The pointers in the table that a launch reads. `count` is 0 if the table is not known. */
struct uploaded_pointers {
    const uint64_t *words; /* valid until the lock is released */
    size_t count;
};

/* Returns the table of a launch whose kernel has `reads_upload` set. Call it before the launch is
 * announced by submission_start_unlocking. Needs the lock. */
struct uploaded_pointers uploads_find(const struct kernel_call *launch, CUstream stream);

#endif
