/* Decides from a kernel's name alone whether the kernel is *vetted*, which means trusted to reach
 * memory only through pointers in its parameters. Pages that a vetted kernel is not given can move
 * while the kernel runs. A kernel is vetted if it is on the built-in list of PyTorch's kernels
 * (families.h), or if the user names it in MEMSHIM_VETTED. */
#ifndef MEMSHIM_CORE_KERNELS_VETTED_H
#define MEMSHIM_CORE_KERNELS_VETTED_H

#include "core/kernels/families.h"

/* Returns whether the kernel is on the built-in list. */
bool vetted_is_listed(const char *kernel_name);
/* Returns whether the kernel is on the built-in list or is allowed by `additions`, the list of
 * kernels and functors from MEMSHIM_VETTED. A whole kernel name in `additions` may be followed by a
 * colon and more text, such as a mask or a reach. This function ignores that text. */
bool vetted_allows(const char *kernel_name, const char *additions);
/* Returns where a kernel on the built-in list keeps its pointers, or OPERANDS_UNKNOWN. */
enum operands vetted_operands(const char *kernel_name);

#endif
