#include "memory/ranges.h"

#include <stdlib.h>

static int compare(const struct range *a, const struct range *b) {
    return (a->end > b->end) - (a->end < b->end);
}

RB_GENERATE_INTERNAL(range_tree, range, node, compare, __attribute__((unused)) static)

static struct range *first_reaching(const struct ranges *ranges, uint64_t end) {
    struct range key;
    key.end = end;
    return RB_NFIND(range_tree, (struct range_tree *)&ranges->tree, &key);
}

const struct range *ranges_after(const struct ranges *ranges, uint64_t position) {
    return position < UINT64_MAX ? first_reaching(ranges, position + 1) : NULL;
}

uint64_t ranges_get(const struct ranges *ranges, uint64_t position, uint64_t *end) {
    const struct range *range = ranges_after(ranges, position);
    if (range == NULL) {
        return 0;
    }
    bool inside = range->start <= position;
    if (end != NULL) {
        *end = MIN(*end, inside ? range->end : range->start);
    }
    return inside ? range->tag : 0;
}

static void insert(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t tag) {
    struct range *range = sim_resize(NULL, sizeof *range);
    *range = (struct range){.start = start, .end = end, .tag = tag};
    RB_INSERT(range_tree, &ranges->tree, range);
    ranges->count++; /* NOLINT(clang-analyzer-unix.Malloc): the tree owns the range */
}

static void erase(struct ranges *ranges, struct range *range) {
    RB_REMOVE(range_tree, &ranges->tree, range);
    ranges->count--;
    free(range);
}

/* Each range that overlaps or adjoins the new range is merged into it, trimmed or erased. */
void ranges_set(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t tag) {
    if (start >= end) {
        return;
    }
    for (struct range *range = first_reaching(ranges, start), *next = NULL;
         range != NULL && range->start <= end; range = next) {
        next = RB_NEXT(range_tree, NULL, range);
        if (range->tag == tag) {
            start = MIN(start, range->start);
            end = MAX(end, range->end);
            erase(ranges, range);
        } else if (range->end > end) {
            if (range->start < start) {
                insert(ranges, range->start, start, range->tag);
            }
            range->start = end;
        } else if (range->start < start) {
            range->end = start;
        } else {
            erase(ranges, range);
        }
    }
    if (tag != 0) {
        insert(ranges, start, end, tag);
    }
}

static void free_below(struct range *range) {
    if (range != NULL) {
        free_below(RB_LEFT(range, node));
        free_below(RB_RIGHT(range, node));
        free(range);
    }
}

void ranges_clear(struct ranges *ranges) {
    free_below(RB_ROOT(&ranges->tree));
    *ranges = (struct ranges){0};
}
