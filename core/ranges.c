#include "core/ranges.h"

static int compare(const struct range *a, const struct range *b) {
    return (a->end > b->end) - (a->end < b->end);
}

RB_GENERATE_INTERNAL(ranges, range, node, compare, __attribute__((unused)) static)

void ranges_add(struct ranges *ranges, struct range *range) {
    RB_INSERT(ranges, ranges, range);
}

void ranges_remove(struct ranges *ranges, struct range *range) {
    RB_REMOVE(ranges, ranges, range);
}

struct range *ranges_from(const struct ranges *ranges, uint64_t address) {
    struct range key;
    key.end = address + 1;
    return RB_NFIND(ranges, (struct ranges *)ranges, &key);
}

struct range *ranges_find(const struct ranges *ranges, uint64_t address) {
    struct range *range = ranges_from(ranges, address);
    return range != NULL && range->start <= address ? range : NULL;
}

struct range *ranges_next(struct range *range) {
    return RB_NEXT(ranges, NULL, range);
}
