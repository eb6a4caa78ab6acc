/* Which kernels are bounded by their names: those of PyTorch that are listed, and the user's. */
#ifndef MEMSHIM_CORE_KERNELS_VETTED_H
#define MEMSHIM_CORE_KERNELS_VETTED_H

#include "core/kernels/families.h"

bool vetted_is_listed(const char *kernel_name);
/* `additions` is MEMSHIM_VETTED. An entry that `memshim vet` made also says which words the kernel
 * may write through; for any other, that is every word. */
bool vetted_allows(const char *kernel_name, const char *additions, uint64_t *written_words);
enum operands vetted_operands(const char *kernel_name);

#endif
