/* Finds nvdisasm, NVIDIA's disassembler. */
#ifndef MEMSHIM_CORE_KERNELS_DISASSEMBLER_H
#define MEMSHIM_CORE_KERNELS_DISASSEMBLER_H

#include <limits.h>
#include <stdbool.h>

/* Looks for it among the same Python packages as `library`: in Triton, or in NVIDIA's own package.
 * False if the library is not part of a Python package. */
bool disassembler_is_beside(const char *library, char path[PATH_MAX]);
/* Takes the one that NVDISASM names, if that is set. Otherwise it keeps `path` if that is not
 * empty, and else looks in this program's Python environment, on PATH and in the toolkit. */
bool disassembler_find(char path[PATH_MAX]);

#endif
