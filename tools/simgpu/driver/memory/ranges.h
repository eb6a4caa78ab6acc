/* A sorted set of disjoint byte ranges, each with a non-zero tag. */
#ifndef SIMGPU_RANGES_H
#define SIMGPU_RANGES_H

#include "sim.h"

struct range {
    uint64_t start;
    uint64_t end;
    uint64_t tag;
};

struct ranges {
    struct range *items;
    size_t count;
    size_t capacity;
};

/* Overwrites what was there. A zero tag erases. */
void ranges_set(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t tag);
/* The index of the first range that ends after `position`. */
size_t ranges_after(const struct ranges *ranges, uint64_t position);
/* The tag at `position`, or 0. `end` is lowered to where that stops being so. */
uint64_t ranges_get(const struct ranges *ranges, uint64_t position, uint64_t *end);
void ranges_clear(struct ranges *ranges);

#endif
