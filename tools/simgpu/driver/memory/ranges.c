#include "memory/ranges.h"

#include <stdlib.h>

size_t ranges_after(const struct ranges *ranges, uint64_t position) {
    size_t low = 0;
    size_t high = ranges->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges->items[middle].end <= position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

uint64_t ranges_get(const struct ranges *ranges, uint64_t position, uint64_t *end) {
    size_t index = ranges_after(ranges, position);
    if (index == ranges->count) {
        return 0;
    }
    const struct range *range = &ranges->items[index];
    bool inside = range->start <= position;
    if (end != NULL) {
        *end = MIN(*end, inside ? range->end : range->start);
    }
    return inside ? range->tag : 0;
}

static void append_merging(struct range *pieces, size_t *count, struct range piece) {
    if (piece.start >= piece.end || piece.tag == 0) {
        return;
    }
    if (*count > 0 && pieces[*count - 1].tag == piece.tag &&
        pieces[*count - 1].end == piece.start) {
        pieces[*count - 1].end = piece.end;
    } else {
        pieces[(*count)++] = piece;
    }
}

void ranges_set(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t tag) {
    if (start >= end) {
        return;
    }
    if (ranges->count + 2 > ranges->capacity) {
        ranges->capacity = ranges->capacity * 2 + 4;
        ranges->items = sim_resize(ranges->items, ranges->capacity * sizeof *ranges->items);
    }
    /* Replace every range that overlaps or touches the new one by at most three. */
    struct range *items = ranges->items;
    size_t first = start > 0 ? ranges_after(ranges, start - 1) : 0;
    size_t last = first;
    while (last < ranges->count && items[last].start <= end) {
        last++;
    }
    struct range pieces[3];
    size_t count = 0;
    if (first < last) {
        append_merging(pieces, &count, (struct range){items[first].start, start, items[first].tag});
    }
    append_merging(pieces, &count, (struct range){start, end, tag});
    if (first < last) {
        append_merging(pieces, &count,
                       (struct range){end, items[last - 1].end, items[last - 1].tag});
    }
    memmove(items + first + count, items + last, (ranges->count - last) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    ranges->count = ranges->count - (last - first) + count;
}

void ranges_clear(struct ranges *ranges) {
    free(ranges->items);
    *ranges = (struct ranges){0};
}
