/* Reads the names and parameter layouts of kernels from fat binaries and cubins. simgpu does not
 * execute GPU machine code, so module.c needs nothing else from an image. */
#ifndef SIMGPU_IMAGE_H
#define SIMGPU_IMAGE_H

#include "sim.h"

#include <uthash.h>

struct parameter {
    uint32_t offset;
    uint32_t size_bytes;
};

/* One kernel's name and parameters. Layouts are kept in a uthash table, keyed by name. */
struct layout {
    char *name;
    struct parameter *parameters;
    size_t count;       /* of parameters */
    size_t total_bytes; /* the end of the last parameter */
    int architecture;   /* the code's compute capability, as 10 x major + minor */
    UT_hash_handle hh;
};

/* Returns whether the image is a cubin, a fat binary, or nvcc's wrapper around a fat binary. */
bool image_is_cuda(const void *image);
/* Adds the image's kernels to the table. From a fat binary it reads the cubin that best fits this
 * card, and returns CUDA_ERROR_NO_BINARY_FOR_GPU if none fits. */
CUresult image_read(struct layout **layouts, const void *image);
/* Adds a kernel with no parameters to the table, and returns its layout. */
struct layout *image_add_layout(struct layout **layouts, const char *name);
void image_set_parameter(struct layout *layout, size_t index, struct parameter parameter);
void image_free(struct layout **layouts);

#endif
