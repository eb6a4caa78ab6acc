/* Disjoint address ranges, in order. */
#ifndef MEMSHIM_CORE_RANGES_H
#define MEMSHIM_CORE_RANGES_H

#include "core/base.h"

#include <bsd/sys/tree.h>

struct range {
    uint64_t start, end;
    RB_ENTRY(range) node;
};

RB_HEAD(ranges, range);

/* As a record's first member, it gives the record a `start` and an `end`, and lets a pointer to its
 * range be cast to one to the record. */
#define RANGE_MEMBERS            \
    union {                      \
        struct range range;      \
        struct {                 \
            uint64_t start, end; \
        };                       \
    }

void ranges_add(struct ranges *ranges, struct range *range);
void ranges_remove(struct ranges *ranges, struct range *range);
/* The first range that ends after the address. */
struct range *ranges_from(const struct ranges *ranges, uint64_t address);
struct range *ranges_find(const struct ranges *ranges, uint64_t address);
struct range *ranges_next(struct range *range);

#endif
