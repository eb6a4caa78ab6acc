/* Passes on the shapes that the frameworks' hooks see. Both functions need the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_SHAPES_H
#define MEMSHIM_SHIM_PROFILER_SHAPES_H

#include "core/profile/analysis/shapes.h"

void shapes_note_matmul(const struct matmul *matmul);
/* Attention or a convolution takes at most this many samples at once. */
void shapes_note_batch(uint64_t samples);

#endif
