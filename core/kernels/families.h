/* The list of PyTorch's kernels that are known to be bounded, which means that they reach memory
 * only through pointers in their parameters. Pages that such a kernel is not given can move while
 * the kernel runs.
 *
 * A *family* is a group of kernels that are bounded for the same reason. vetted.h matches kernel
 * names against the families, and `make audit-kernels` checks them against the machine code. */
#ifndef MEMSHIM_CORE_KERNELS_FAMILIES_H
#define MEMSHIM_CORE_KERNELS_FAMILIES_H

#include "core/base.h"

/* `kernels` and `functors` are lists of identifiers, in the format of names_list_has. */
struct family {
    /* The kernels' outermost namespace. For kernels without a named namespace, this is a part of
     * the mangled name that only PyTorch's kernels have, such as their source file or a type. */
    const char *within;
    const char *kernels;
    /* The identifiers that may appear in the template arguments and parameter types, besides the
     * neutral words of names.h. NULL if the kernels run no code from their caller, in which case
     * the arguments are not checked. */
    const char *functors;
    const char *reason; /* why the kernels are bounded, for whoever maintains the list */
};

extern const struct family families[];
extern const size_t family_count;

/* Where a listed kernel keeps its tensors' pointers within its parameters.
 * shim/frameworks/kernels/structs.c uses this to distinguish real pointers from stale words, which
 * are leftover bytes that look like pointers. In every kind but OPERANDS_UNKNOWN, each pointer
 * points at an element of its tensor and never one past the end. */
enum operands {
    OPERANDS_UNKNOWN,
    OPERANDS_PLAIN,        /* no part of the parameters is known to be stale */
    OPERANDS_IN_CLOSURE,   /* in the second parameter, after an OffsetCalculator */
    OPERANDS_IN_REDUCTION, /* near the end of a ReduceOp, after its OffsetCalculators */
    OPERANDS_IN_TABLE,     /* in the tensor table of multi_tensor_apply_kernel */
    OPERANDS_KINDS,
};

/* The names of the kernels of each kind, in the format of names_list_has. */
extern const char *const families_by_operands[OPERANDS_KINDS];

#endif
