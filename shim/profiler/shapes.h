/* Forwards the tensor shapes that the hooks in shim/frameworks see to
 * core/profile/analysis/shapes.h, which infers the batch size and other facts about the model for
 * the advice. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_SHAPES_H
#define MEMSHIM_SHIM_PROFILER_SHAPES_H

#include "core/profile/analysis/shapes.h"

/* Records a matmul that is about to be launched. */
void shapes_note_matmul(const struct matmul *matmul);
/* Records one of the tensors of a cuDNN call that is about to be launched. */
void shapes_note_operand(const void *address);
/* Records the number of samples that an attention kernel or a convolution takes at once. The
 * largest such number is an upper bound on the batch size. */
void shapes_note_batch(uint64_t samples);

#endif
