#include "core/footprint.h"

#include <stdlib.h>
#include <string.h>

static bool grow(struct footprint *footprint) {
    size_t capacity = footprint->capacity * 2 + 256;
    struct touch *touches = realloc(footprint->touches, capacity * sizeof *touches);
    if (touches != NULL) {
        footprint->touches = touches;
        footprint->capacity = capacity;
    }
    return touches != NULL;
}

void footprint_add(struct footprint *footprint, struct touch touch) {
    if (touch.start < footprint->low || touch.start >= footprint->high) {
        return;
    }
    if (footprint->count < footprint->capacity || grow(footprint)) {
        footprint->touches[footprint->count++] = touch;
    } else {
        footprint->is_incomplete = true;
    }
}

void footprint_add_words(struct footprint *footprint, const void *words, size_t count,
                         size_t first_slot, struct use use, enum trust trust) {
    const uint64_t low = footprint->low;
    const uint64_t width = saturating_sub(footprint->high, low);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = 0;
        memcpy(&word, (const char *)words + i * sizeof word, sizeof word);
        if (__builtin_expect(word - low < width, false)) {
            footprint_add(footprint, (struct touch){.start = word,
                                                    .slot = (uint16_t)(first_slot + i),
                                                    .use = use,
                                                    .trust = trust});
        }
    }
}

void footprint_destroy(struct footprint *footprint) {
    free(footprint->touches);
    *footprint = (struct footprint){0};
}
