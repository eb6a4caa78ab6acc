#include "shim/cuda/context/replay.h"
#include "core/checks.h"
#include "shim/process/hash.h"
#include "shim/process/process.h"

struct captured_range {
    uint64_t start, end;
    uint64_t passes; /* the sum of the passes by all the kernels that use exactly this range */
};

struct record {
    const void *handle;
    struct graph_work work;
    uint64_t resident_ns;
    size_t count;
    UT_hash_handle hh;
    struct captured_range ranges[];
};

static struct record *records;
static struct captured_range *captured;
static size_t captured_count, captured_capacity;
static struct captured_time { uint64_t launches, untimed_launches, resident_ns; } captured_time;

/* A capture adds a few small launches that the program never made outside it. A graph's time counts
 * as known if at most one launch in this many has no timed equivalent. */
enum { LAUNCHES_AN_UNTIMED = 16 };

static int compare_ranges(const void *a, const void *b) {
    const struct captured_range *first = a;
    const struct captured_range *second = b;
    return first->start != second->start
               ? (first->start > second->start) - (first->start < second->start)
               : (first->end > second->end) - (first->end < second->end);
}

/* Sorts the captured ranges, and merges those that are equal. */
static void merge_captured(void) {
    size_t kept = 0;
    if (captured_count > 0) {
        qsort(captured, captured_count, sizeof *captured, compare_ranges);
    }
    for (size_t i = 0; i < captured_count; i++) {
        if (kept > 0 && compare_ranges(&captured[i], &captured[kept - 1]) == 0) {
            captured[kept - 1].passes += captured[i].passes;
        } else {
            captured[kept++] = captured[i];
        }
    }
    captured_count = kept;
}

void replay_note_captured(uint64_t start, uint64_t end, unsigned passes) {
    ASSERT_LOCKED();
    if (captured_count == captured_capacity) {
        merge_captured();
        size_t capacity = 2 * captured_count + 64;
        struct captured_range *grown = realloc(captured, capacity * sizeof *grown);
        if (grown == NULL) {
            return;
        }
        captured = grown;
        captured_capacity = capacity;
    }
    captured[captured_count++] = (struct captured_range){start, end, passes};
}

void replay_note_launch(uint64_t resident_ns) {
    ASSERT_LOCKED();
    captured_time.launches++;
    captured_time.untimed_launches += resident_ns == 0;
    captured_time.resident_ns += resident_ns;
}

static struct record *find(const void *handle) {
    struct record *record = NULL;
    HASH_FIND_PTR(records, &handle, record);
    return record;
}

static void replay_forget(const void *handle) {
    struct record *record = find(handle);
    if (record != NULL) {
        HASH_DEL(records, record);
        free(record);
    }
}

static void remember(const void *handle, struct graph_work work, uint64_t resident_ns,
                     const struct captured_range *ranges, size_t count) {
    replay_forget(handle);
    struct record *record =
        handle != NULL && count > 0 ? malloc(sizeof *record + count * sizeof *ranges) : NULL;
    if (record != NULL) {
        record->handle = handle;
        record->work = work;
        record->resident_ns = resident_ns;
        record->count = count;
        memcpy(record->ranges, ranges, count * sizeof *ranges);
        HASH_ADD_PTR(records, handle, record);
        if (record->hh.tbl == NULL) {
            free(record);
        }
    }
}

void replay_end_capture(const void *graph, struct graph_work work, bool was_last) {
    ASSERT_LOCKED();
    merge_captured();
    bool is_timed = captured_time.untimed_launches * LAUNCHES_AN_UNTIMED <= captured_time.launches;
    remember(graph, work, is_timed ? captured_time.resident_ns : 0, captured, captured_count);
    if (was_last) {
        free(captured);
        captured = NULL;
        captured_count = captured_capacity = 0;
        captured_time = (struct captured_time){0};
    }
}

void replay_copy(const void *to, const void *from) {
    ASSERT_LOCKED();
    const struct record *source = find(from);
    if (source != NULL) {
        remember(to, source->work, source->resident_ns, source->ranges, source->count);
    } else {
        replay_forget(to);
    }
}

const struct graph_work *replay_work(const void *handle) {
    ASSERT_LOCKED();
    const struct record *record = find(handle);
    return record != NULL ? &record->work : NULL;
}

/* Ranges that overlap are merged. Ranges that are only adjacent stay apart, since they may lie
 * in different allocations. */
void replay_add_footprint(const void *handle, struct footprint *footprint) {
    ASSERT_LOCKED();
    const struct record *record = find(handle);
    for (size_t i = 0, slot = 0; record != NULL && i < record->count; slot++) {
        uint64_t start = record->ranges[i].start;
        uint64_t end = record->ranges[i].end;
        for (i++; i < record->count && record->ranges[i].start < end; i++) {
            end = MAX(end, record->ranges[i].end);
        }
        footprint_add(footprint, (struct touch){start, end - start, .slot = (uint16_t)slot,
                                                .use = USES_REPEATEDLY});
    }
}

struct graph_cost replay_cost(const void *handle) {
    ASSERT_LOCKED();
    const struct record *record = find(handle);
    uint64_t bytes = 0;
    for (size_t i = 0; record != NULL && i < record->count; i++) {
        const struct captured_range *range = &record->ranges[i];
        bytes += range->passes * pager_bytes_on_host(process.pager, range->start, range->end);
    }
    return (struct graph_cost){bytes, record != NULL ? record->resident_ns : 0};
}
