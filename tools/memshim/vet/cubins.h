/* The cubins in a file: a library or program with fat binaries, a fat binary, or one cubin. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_CUBINS_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_CUBINS_H

#include "core/kernels/elf.h"

struct cubin {
    struct bytes bytes;
    int architecture;
};

/* With an architecture, it visits of each fat binary only the cubin that such a card would run, and
 * with 0 all. False after saying what is wrong. */
bool cubins_visit(const char *path, int architecture,
                  void (*visit)(struct cubin cubin, void *argument), void *argument);

/* Gives the next kernel and the number of its symbol. Start that at 0. */
const char *cubins_next_kernel(struct bytes cubin, size_t *symbol);
/* Where the address of __assertfail is in constant bank 4, or -1. */
int64_t cubins_assert_offset(struct bytes cubin);

#endif
