/* The indices of a ring buffer that can grow in place. The caller owns the array, and the ring uses
 * only its first `size` elements. The rest is not touched until the ring grows, so it takes address
 * space but no physical memory. */
#ifndef MEMSHIM_CORE_RING_H
#define MEMSHIM_CORE_RING_H

#include "core/base.h"

#include <string.h>

/* Items are numbered in the order in which they are added, and keep their numbers when the ring
 * wraps or grows. To number items from 0, initialize only `size`. */
struct ring {
    uint64_t size;          /* the number of array elements in use; a power of two */
    uint64_t oldest, count; /* the numbers of the oldest kept item and of the next item to add */
};

/* Returns the array index of the item with this number. */
static inline uint64_t ring_index(const struct ring *ring, uint64_t number) {
    return number & (ring->size - 1);
}

static inline bool ring_is_full(const struct ring *ring) {
    return ring->count - ring->oldest == ring->size;
}

/* Returns whether the item with this number has been added and has not been dropped yet. */
static inline bool ring_holds(const struct ring *ring, uint64_t number) {
    return number >= ring->oldest && number < ring->count;
}

/* Adds an item, dropping the oldest if the ring is full. Returns the index at which the caller must
 * store it. */
static inline uint64_t ring_add(struct ring *ring) {
    ring->oldest += ring_is_full(ring);
    return ring_index(ring, ring->count++);
}

/* Doubles `size`, unless the ring already uses all `length` elements of the array. The old half is
 * copied into the new half, so each item is found whichever half its number now maps to. */
static inline void ring_double(struct ring *ring, void *array, size_t item_bytes, size_t length) {
    if (ring->size < length) {
        memcpy((char *)array + ring->size * item_bytes, array, ring->size * item_bytes);
        ring->size *= 2;
    }
}

#define RING_DOUBLE(ring, array) ring_double(ring, array, sizeof *(array), COUNT(array))

#endif
