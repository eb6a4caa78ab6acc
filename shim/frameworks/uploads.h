/* Two of PyTorch's kernels, with which FSDP2 packs and unpacks every layer, find their tensors
 * through a table of pointers in device memory. PyTorch uploads that table from pinned memory, on
 * the same stream, just before the launch. So the start of each thread's latest upload is kept, and
 * such a launch is bounded by the pointers in it. If anything else came between the two, it stays
 * unbounded. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_UPLOADS_H
#define MEMSHIM_SHIM_FRAMEWORKS_UPLOADS_H

#include "shim/cuda/box.h"
#include "shim/cuda/submission.h"
#include "shim/frameworks/kernels.h"

/* Call it before each copy, without the lock. It does nothing until such a kernel has been
 * launched. */
void uploads_note(const struct transfer *transfer, CUstream stream);

/* The pointers in the table that the launch reads. There are none if they are not known. */
struct uploaded_pointers {
    const uint64_t *words; /* good until the lock is given up */
    size_t count;
};

/* For a kernel that `reads_upload`. Call it before the launch is announced. Needs the lock. */
struct uploaded_pointers uploads_find(const struct kernel_call *launch, CUstream stream);

#endif
