#include "shim/frameworks/kernels/batch.h"
#include "shim/profiler/shapes.h"

#include <string.h>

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
