/* An ordered set of disjoint, half-open address ranges, for finding the record that holds an
 * address. The set is an intrusive red-black tree: the caller embeds a `struct range` in each
 * record and owns the memory. A zero-initialized `struct ranges` is empty. */
#ifndef MEMSHIM_CORE_RANGES_H
#define MEMSHIM_CORE_RANGES_H

#include "core/base.h"

#include <bsd/sys/tree.h>

struct range {
    uint64_t start, end;
    RB_ENTRY(range) node;
};

RB_HEAD(ranges, range);

/* Put RANGE_MEMBERS first in a struct. The struct then has `start` and `end` fields that alias
 * those of its `range`, and a pointer to the range can be cast to a pointer to the struct. */
#define RANGE_MEMBERS            \
    union {                      \
        struct range range;      \
        struct {                 \
            uint64_t start, end; \
        };                       \
    }

/* Inserts a range, which must not overlap any range in the set. */
void ranges_add(struct ranges *ranges, struct range *range);
void ranges_remove(struct ranges *ranges, struct range *range);
/* Returns the first range that ends after the address, or NULL if there is none. */
struct range *ranges_from(const struct ranges *ranges, uint64_t address);
/* Returns the range that contains the address, or NULL if there is none. */
struct range *ranges_find(const struct ranges *ranges, uint64_t address);
/* Returns the next range in address order, or NULL at the end of the set. */
struct range *ranges_next(struct range *range);

#endif
