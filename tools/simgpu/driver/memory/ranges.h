/* A set of disjoint byte ranges, each with a non-zero tag. Start with {0}. */
#ifndef SIMGPU_RANGES_H
#define SIMGPU_RANGES_H

#include "sim.h"

#include <bsd/sys/tree.h>

struct range {
    uint64_t start;
    uint64_t end;
    uint64_t tag;
    RB_ENTRY(range) node;
};

struct ranges {
    RB_HEAD(range_tree, range) tree;
    size_t count;
};

/* Overwrites what was there. A zero tag erases. */
void ranges_set(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t tag);
/* The first range that ends after `position`, or NULL. It is good until the next change. */
const struct range *ranges_after(const struct ranges *ranges, uint64_t position);
/* The tag at `position`, or 0. `end` is lowered to where that stops being so. */
uint64_t ranges_get(const struct ranges *ranges, uint64_t position, uint64_t *end);
void ranges_clear(struct ranges *ranges);

#endif
