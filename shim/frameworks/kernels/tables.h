/* Reads the tables of pointers that PyTorch's multi-tensor and concatenation kernels take as a
 * parameter. kernels.c uses this to build such a launch's footprint.
 *
 * The unused slots of a table hold stale pointers from an earlier launch. This module works out
 * which slots are in use, so that stale pointers cause no fetches. The tensors behind stale
 * pointers are still kept from moving, so a misread table costs only time. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_TABLES_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_TABLES_H

#include "core/footprint.h"

/* The layout of a kernel's table. */
struct table {
    int parameter;  /* the index of the parameter that holds the table; -1 if there is no table */
    unsigned lists; /* the number of rows of pointers */
    /* The number of pointers in each row. For a concatenation kernel this is only an upper bound:
     * the number of words in the parameter. */
    unsigned slots;
    unsigned blocks; /* the most thread blocks that the table can describe */
    /* The byte offset of the array that gives each block's slot number. It is 0 if there is no such
     * array, and then the grid's height is the number of slots in use. */
    size_t block_slots_offset;
    size_t index_bytes; /* the size of each slot number in that array */
};

/* Returns the layout of the kernel's table, with `parameter` -1 if the kernel has no known table.
 * `sizes_bytes` holds the sizes of the kernel's first two parameters. */
struct table tables_recognise(const char *kernel_name, const size_t sizes_bytes[2]);
/* Adds the tensors that a launch's table names to the footprint. `bytes` is the table, `first_slot`
 * is the footprint slot of its first word, and `grid` is the launch's grid in x and y. */
void tables_add_footprint(const struct table *table, const char *bytes, size_t size_bytes,
                          size_t first_slot, const unsigned grid[2], struct footprint *footprint);

#endif
