#include "core/accounting/layers.h"

uint64_t layers_activation_bytes(uint64_t width, uint64_t heads, uint64_t sequence,
                                 enum recomputation recomputation) {
    if (recomputation == RECOMPUTE_FULL) {
        return 2 * sequence * width;
    }
    return 34 * sequence * width +
           (recomputation == RECOMPUTE_NONE ? 5 * heads * sequence * sequence : 0);
}

uint64_t layers_checkpointed_bytes(uint64_t layers, uint64_t segments, uint64_t layer_bytes,
                                   uint64_t input_bytes) {
    return (layers + segments - 1) / segments * layer_bytes + segments * input_bytes;
}

uint64_t layers_best_segments(uint64_t layers, uint64_t layer_bytes, uint64_t input_bytes) {
    uint64_t best = 1;
    for (uint64_t segments = 2; segments <= layers; segments++) {
        if (layers_checkpointed_bytes(layers, segments, layer_bytes, input_bytes) <
            layers_checkpointed_bytes(layers, best, layer_bytes, input_bytes)) {
            best = segments;
        }
    }
    return best;
}
