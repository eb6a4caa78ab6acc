/* Which kernels are bounded by their names: those of PyTorch that are listed, and the user's. */
#ifndef MEMSHIM_CORE_KERNELS_VETTED_H
#define MEMSHIM_CORE_KERNELS_VETTED_H

#include "core/kernels/families.h"

bool vetted_is_listed(const char *kernel_name);
/* `additions` is the value of MEMSHIM_VETTED. A whole kernel name in that list may be followed by a
 * colon and a mask. The mask is ignored. */
bool vetted_allows(const char *kernel_name, const char *additions);
enum operands vetted_operands(const char *kernel_name);

#endif
