/* Formulas for a stack of layers: the size of a transformer's activations (Korthikanti et al.
 * 2022), where to place checkpoints (Chen et al. 2016), and how to split the layers over devices.
 * The report and `memshim plan` share them. */
#ifndef MEMSHIM_CORE_PROFILE_ACCOUNTING_LAYERS_H
#define MEMSHIM_CORE_PROFILE_ACCOUNTING_LAYERS_H

#include "core/base.h"

/* What the backward pass recomputes: nothing, the attention scores, or the whole layer. */
enum recomputation { RECOMPUTE_NONE, RECOMPUTE_SELECTIVE, RECOMPUTE_FULL };

/* Returns the bytes that one layer keeps of one sequence for the backward pass, at 16-bit
 * precision. `width` is the hidden size, and `sequence` is the number of tokens. */
uint64_t layers_activation_bytes(uint64_t width, uint64_t heads, uint64_t sequence,
                                 enum recomputation recomputation);

/* Returns the number of segments that minimises layers_checkpointed_bytes. */
uint64_t layers_best_segments(uint64_t layers, uint64_t layer_bytes, uint64_t input_bytes);
/* Returns the activations that are held at once if the layers are checkpointed in `segments`
 * segments: the input of every segment, and all the layers of one segment. */
uint64_t layers_checkpointed_bytes(uint64_t layers, uint64_t segments, uint64_t layer_bytes,
                                   uint64_t input_bytes);

/* Splits `count` layers into `parts` consecutive runs, so that the largest run is as small as
 * possible, and returns that run's size. `parts` must not exceed `count`. `starts` receives each
 * run's first layer, followed by `count`. */
uint64_t layers_partition(const uint64_t *bytes, size_t count, size_t parts, size_t *starts);

/* Returns the first layer of run `part`, out of `parts` runs of nearly equal length. For `part`
 * equal to `parts`, returns `layers`. */
static inline uint64_t layers_part_start(uint64_t layers, uint64_t parts, uint64_t part) {
    return layers * part / parts;
}

#endif
