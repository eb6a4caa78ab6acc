/* Passes on the shapes that the frameworks' hooks see. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_SHAPES_H
#define MEMSHIM_SHIM_PROFILER_SHAPES_H

#include "core/profile/analysis/shapes.h"

void shapes_note_matmul(const struct matmul *matmul);
/* One of the tensors of a call to cuDNN. */
void shapes_note_operand(const void *address);
/* Attention or a convolution takes at most this many samples at once. */
void shapes_note_batch(uint64_t samples);

#endif
