#include "core/profile/accounting/layers.h"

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

/* Greedily fills each part up to `most_bytes`, leaving at least one layer for each later part.
 * Returns whether all the layers fit. */
static bool cut(const uint64_t *bytes, size_t count, size_t parts, uint64_t most_bytes,
                size_t *starts) {
    size_t layer = 0;
    for (size_t part = 0; part < parts; part++) {
        starts[part] = layer;
        for (uint64_t used = 0;
             layer + parts - part <= count && used + bytes[layer] <= most_bytes;) {
            used += bytes[layer++];
        }
    }
    starts[parts] = count;
    return layer == count;
}

/* A binary search for the smallest size at which the greedy cut succeeds. */
uint64_t layers_partition(const uint64_t *bytes, size_t count, size_t parts, size_t *starts) {
    uint64_t low = 0;
    uint64_t high = 0;
    for (size_t layer = 0; layer < count; layer++) {
        low = MAX(low, bytes[layer]);
        high += bytes[layer];
    }
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (cut(bytes, count, parts, middle, starts)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    cut(bytes, count, parts, low, starts);
    return low;
}
