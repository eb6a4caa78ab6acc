/* An interval map: a set of disjoint half-open ranges, each with a non-zero tag, in a red-black
 * tree. Adjacent ranges with equal tags are merged. The driver uses it for addresses and for times,
 * and as a general map from integers, with ranges of length 1 and pointers as tags. Initialise a
 * struct ranges with {0}. */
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

/* Gives [start, end) the tag, replacing any earlier tags there. A tag of 0 erases the range. */
void ranges_set(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t tag);
/* Returns the first range that ends after `position`, or NULL. The pointer is valid until the set
 * is next changed. */
const struct range *ranges_after(const struct ranges *ranges, uint64_t position);
/* Returns the tag at `position`, or 0 if no range covers it. If `end` is not NULL, *end is lowered
 * to the next position with a different tag, unless *end is already lower. */
uint64_t ranges_get(const struct ranges *ranges, uint64_t position, uint64_t *end);
void ranges_clear(struct ranges *ranges);

#endif
