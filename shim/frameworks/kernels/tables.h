/* PyTorch's multi-tensor and concatenation kernels take a table of pointers, in which the unused
 * slots hold whatever an earlier launch left. This tells the slots apart, so that stale pointers
 * cause no fetches. They are still kept from moving, so a misread table costs only time. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_TABLES_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_TABLES_H

#include "core/footprint.h"

struct table {
    int parameter;  /* which one is the table; -1 if none is */
    unsigned lists; /* how many rows of pointers it has */
    unsigned slots; /* in each row */
    unsigned blocks;
    size_t
        block_slots_offset; /* of each block's slot number; 0 if the grid's height is the count */
    size_t index_bytes;
};

/* `sizes_bytes` are those of the kernel's first two parameters. */
struct table tables_recognise(const char *kernel_name, const size_t sizes_bytes[2]);
void tables_add_footprint(const struct table *table, const char *bytes, size_t size_bytes,
                          size_t first_slot, const unsigned grid[2], struct footprint *footprint);

#endif
