/* A transformer's activations (Korthikanti et al. 2022), where to checkpoint it (Chen et al. 2016),
 * and how to cut its layers over devices. */
#ifndef MEMSHIM_CORE_PROFILE_ACCOUNTING_LAYERS_H
#define MEMSHIM_CORE_PROFILE_ACCOUNTING_LAYERS_H

#include "core/base.h"

enum recomputation { RECOMPUTE_NONE, RECOMPUTE_SELECTIVE, RECOMPUTE_FULL };

/* What one layer keeps of one sequence for the backward pass, in 16-bit precision. */
uint64_t layers_activation_bytes(uint64_t width, uint64_t heads, uint64_t sequence,
                                 enum recomputation recomputation);

/* The number of segments that keeps the least: their inputs, and one segment's layers. */
uint64_t layers_best_segments(uint64_t layers, uint64_t layer_bytes, uint64_t input_bytes);
uint64_t layers_checkpointed_bytes(uint64_t layers, uint64_t segments, uint64_t layer_bytes,
                                   uint64_t input_bytes);

/* Cuts the layers into `parts` runs, at most one for each layer, so that the largest is as small as
 * it can be, and returns its size. `starts` gets each run's first layer, and then `count`. */
uint64_t layers_partition(const uint64_t *bytes, size_t count, size_t parts, size_t *starts);

/* The first layer of one of `parts` nearly equal runs. Part `parts` starts past the last layer. */
static inline uint64_t layers_part_start(uint64_t layers, uint64_t parts, uint64_t part) {
    return layers * part / parts;
}

#endif
