#include "shim/frameworks/kernels/batch.h"
#include "shim/frameworks/cudnn/api.h"
#include "shim/profiler/shapes.h"

#include <string.h>

/* PyTorch gives a convolution's filter this ID. The first dimension of every other tensor is the
 * batch size, or 1. */
enum { FILTER_ID = 'w' };

/* FlashAttention's split-KV kernel is left out, because one axis of its grid combines the batch and
 * the attention heads. */
enum batch_axis batch_axis_of(const char *kernel_name) {
    return strstr(kernel_name, "flash_fwd_kernel") != NULL ? BATCH_ALONG_Y
           : strstr(kernel_name, "fmha_cutlassF_") != NULL ? BATCH_ALONG_Z
                                                           : BATCH_NOT_IN_GRID;
}

void batch_see_grid(enum batch_axis axis, unsigned grid_y, unsigned grid_z) {
    shapes_note_batch(axis == BATCH_ALONG_Y ? grid_y : grid_z);
}

/* cuDNN's frontend sets a tensor's dimensions before its ID. */
void batch_see_attribute(const void *descriptor, int name, int64_t count, const void *elements) {
    static const void *tensor;
    static int64_t first_dimension;
    if (name == CUDNN_ATTR_TENSOR_DIMENSIONS && count > 0) {
        tensor = descriptor;
        first_dimension = *(const int64_t *)elements;
    } else if (name == CUDNN_ATTR_TENSOR_UNIQUE_ID && count > 0 && descriptor == tensor &&
               *(const int64_t *)elements != FILTER_ID && first_dimension > 0) {
        shapes_note_batch((uint64_t)first_dimension);
    }
}
