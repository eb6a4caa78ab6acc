/* Finds nvdisasm, NVIDIA's disassembler. The prover and `memshim vet` need nvdisasm to read a
 * kernel's machine code. Many machines have no CUDA toolkit, so Python packages are searched
 * too. */
#ifndef MEMSHIM_CORE_KERNELS_DISASSEMBLER_H
#define MEMSHIM_CORE_KERNELS_DISASSEMBLER_H

#include <limits.h>
#include <stdbool.h>

/* Looks for nvdisasm in the site-packages or dist-packages folder that holds `library`, under
 * Triton or under NVIDIA's own package. Returns true and sets `path` if nvdisasm is there.
 * Otherwise returns false and empties `path`. */
bool disassembler_is_beside(const char *library, char path[PATH_MAX]);
/* Sets `path` to an nvdisasm and returns true, or returns false if there is none. If the NVDISASM
 * variable is set, only the file that it names is tried. Otherwise a `path` that is not empty is
 * kept. Failing that, the search covers this program's Python environment, PATH and the CUDA
 * toolkit, in that order. */
bool disassembler_find(char path[PATH_MAX]);

#endif
