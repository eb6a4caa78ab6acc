/* Identifies the words that are not pointers in the struct parameters of PyTorch's commonest
 * kernels. kernels.c uses this to refine a launch's footprint.
 *
 * Those structs are mostly arrays with room for 25 dimensions, whose unused part holds whatever was
 * on the stack. If such *stale* words were taken for pointers, memshim would fetch tensors that the
 * kernel does not use. For safety, a tensor that a stale word points into still stays mapped and
 * does not move. If a struct does not have the expected layout, none of its words is marked as
 * stale. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_STRUCTS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_STRUCTS_H

#include "core/footprint.h"
#include "core/kernels/families.h"

/* Marks the stale words among the footprint's touches from index `first` on, which all came from
 * one parameter. `index` is that parameter's position, `bytes` is its value, and `first_slot` is
 * the slot of its first word. It also sets `is_inside` in all of those touches, whether or not the
 * layout matches. Does nothing for OPERANDS_UNKNOWN. */
void structs_refine(enum operands operands, size_t index, const char *bytes, size_t size_bytes,
                    size_t first_slot, struct footprint *footprint, size_t first);

#endif
