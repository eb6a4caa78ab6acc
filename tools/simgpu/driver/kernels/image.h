/* Reads parameter layouts out of fat binaries and cubins. */
#ifndef SIMGPU_IMAGE_H
#define SIMGPU_IMAGE_H

#include "sim.h"

#include <uthash.h>

struct parameter {
    uint32_t offset;
    uint32_t size_bytes;
};

struct layout {
    char *name;
    struct parameter *parameters;
    size_t count;
    size_t total_bytes;
    int architecture; /* that the code was built for, as 10 x major + minor */
    UT_hash_handle hh;
};

bool image_is_cuda(const void *image);
/* Gives a hash table, by name, of the kernels that this card could run. */
CUresult image_read(struct layout **layouts, const void *image);
struct layout *image_add_layout(struct layout **layouts, const char *name);
void image_set_parameter(struct layout *layout, size_t index, struct parameter parameter);
void image_free(struct layout **layouts);

#endif
