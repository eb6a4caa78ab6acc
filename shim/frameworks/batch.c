#include "shim/frameworks/batch.h"
#include "shim/frameworks/cudnn_api.h"
#include "shim/profiler/shapes.h"

#include <string.h>

/* PyTorch gives a convolution's filter this ID. Every other tensor has the batch, or 1, first. */
enum { FILTER_ID = 'w' };

/* FlashAttention's kernel that splits the keys has the batch on either axis, by how it splits. */
unsigned batch_axes(const char *kernel_name) {
    return strstr(kernel_name, "flash_fwd_kernel") != NULL           ? BATCH_ALONG_Y
           : strstr(kernel_name, "fmha_cutlassF_") != NULL           ? BATCH_ALONG_Z
           : strstr(kernel_name, "flash_fwd_splitkv_kernel") != NULL ? BATCH_ALONG_Y | BATCH_ALONG_Z
                                                                     : 0;
}

void batch_see_grid(unsigned axes, unsigned grid_y, unsigned grid_z) {
    shapes_note_batch((uint64_t)((axes & BATCH_ALONG_Y) != 0 ? grid_y : 1) *
                      ((axes & BATCH_ALONG_Z) != 0 ? grid_z : 1));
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
