/* Keeps the latest items of an endless series in an array, of which it uses only as much as it has
 * been asked to. The rest of the array is never touched, so it takes addresses and no memory. */
#ifndef MEMSHIM_CORE_RING_H
#define MEMSHIM_CORE_RING_H

#include "core/base.h"

#include <string.h>

/* Start with only `size` set. Items are numbered from 0. */
struct ring {
    uint64_t size;          /* of the part of the array that is in use; a power of two */
    uint64_t oldest, count; /* the number of the oldest item that is kept, and of the next */
};

static inline uint64_t ring_index(const struct ring *ring, uint64_t number) {
    return number & (ring->size - 1);
}

static inline bool ring_holds(const struct ring *ring, uint64_t number) {
    return number >= ring->oldest && number < ring->count;
}

/* Returns the index at which the new item is to be stored. */
static inline uint64_t ring_add(struct ring *ring) {
    ring->oldest += ring->count - ring->oldest == ring->size;
    return ring_index(ring, ring->count++);
}

/* Doubles the part that is in use, if the array has room. Each item is then at both of the indices
 * that it may have. */
static inline void ring_double(struct ring *ring, void *array, size_t item_bytes, size_t length) {
    if (ring->size < length) {
        memcpy((char *)array + ring->size * item_bytes, array, ring->size * item_bytes);
        ring->size *= 2;
    }
}

#define RING_DOUBLE(ring, array) ring_double(ring, array, sizeof *(array), COUNT(array))

static inline bool ring_is_full(const struct ring *ring) {
    return ring->count - ring->oldest == ring->size;
}

#endif
