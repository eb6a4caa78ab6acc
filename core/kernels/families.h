/* PyTorch's kernels that reach memory only through pointers in their parameters. `make
 * audit-kernels` checks this list against their machine code. */
#ifndef MEMSHIM_CORE_KERNELS_FAMILIES_H
#define MEMSHIM_CORE_KERNELS_FAMILIES_H

#include "core/base.h"

struct family {
    /* The outermost namespace. For kernels that have none, some other part of their mangled names
     * that only PyTorch's have: their file, or a type. */
    const char *within;
    const char *kernels;
    const char *functors; /* NULL if the kernels take no code from their caller */
    const char *reason;
};

extern const struct family families[];
extern const size_t family_count;

/* Where a listed kernel has its tensors' pointers. Each of those is to an element, never to an end.
 */
enum operands {
    OPERANDS_UNKNOWN,
    OPERANDS_PLAIN,      /* no part of its parameters is known to be stale */
    OPERANDS_IN_CLOSURE, /* in the second parameter, after the offsets */
    OPERANDS_IN_REDUCTION,
    OPERANDS_IN_TABLE,
    OPERANDS_KINDS,
};

/* The kernels of each kind. */
extern const char *const families_by_operands[OPERANDS_KINDS];

#endif
