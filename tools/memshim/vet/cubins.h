/* Extracts cubins (ELF files of GPU machine code) from a file, and reads their symbols. The file
 * may be a library or program with embedded fat binaries, a fat binary, or a single cubin. Cubins
 * that are compressed with LZ4 or zstd are decompressed. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_CUBINS_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_CUBINS_H

#include "core/kernels/elf.h"

struct cubin {
    struct bytes bytes;
    int architecture; /* such as 89 for sm_89 */
};

/* Calls `visit` for cubins in the file. If `architecture` is 0, visits every cubin. Otherwise
 * visits, in each fat binary, only the cubins that a GPU of that architecture would run. A file
 * that is a single cubin is visited whatever its architecture. A cubin's bytes are valid only
 * during the call to `visit`. On failure, prints an error and returns false. */
bool cubins_visit(const char *path, int architecture,
                  void (*visit)(struct cubin cubin, void *argument), void *argument);

/* Iterates over a cubin's kernels. Set `*symbol` to 0 before the first call. Returns the next
 * kernel's name and stores its symbol table index in `*symbol`, or returns NULL at the end. */
const char *cubins_next_kernel(struct bytes cubin, size_t *symbol);
/* Returns the byte offset in constant bank 4 at which the address of __assertfail is stored, or -1
 * if the cubin has no such entry. */
int64_t cubins_assert_offset(struct bytes cubin);

#endif
