/* FSDP2 packs and unpacks every layer with two PyTorch kernels that find their tensors through a
 * table of pointers in device memory. PyTorch uploads that table from pinned memory, on the same
 * stream, just before the launch. So memshim keeps the first bytes of each thread's latest upload,
 * and bounds such a launch by the pointers in those bytes. If other work came between the upload
 * and the launch, the launch stays unbounded. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_UPLOADS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_UPLOADS_H

#include "shim/cuda/copy/box.h"
#include "shim/cuda/submit/submission.h"
#include "shim/frameworks/kernels/kernels.h"

/* Call this before each copy, without the lock. The function does nothing until one of the two
 * kernels has been launched. */
void uploads_note(const struct transfer *transfer, CUstream stream);

/* The pointers in the table that the launch reads. There are none if they are not known. */
struct uploaded_pointers {
    const uint64_t *words; /* good until the lock is given up */
    size_t count;
};

/* For a kernel that `reads_upload`. Call it before the launch is announced. Needs the lock. */
struct uploaded_pointers uploads_find(const struct kernel_call *launch, CUstream stream);

#endif
