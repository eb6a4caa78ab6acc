/* Which words of the parameters of PyTorch's commonest kernels are not pointers.
 *
 * Their structs are mostly arrays with room for 25 dimensions, whose unused part holds whatever was
 * on the stack. Taken for pointers, such stale words would fetch tensors that the kernel does not
 * use. For safety, a tensor that a stale word points into stays mapped and does not move. The
 * touches of a struct that does not look as expected are left unchanged. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_STRUCTS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_STRUCTS_H

#include "core/footprint.h"
#include "core/kernels/families.h"

/* Sorts out the touches from `first` on, which came from one parameter, whose first word has
 * `first_slot`. */
void structs_refine(enum operands operands, size_t index, const char *bytes, size_t size_bytes,
                    size_t first_slot, struct footprint *footprint, size_t first);

#endif
