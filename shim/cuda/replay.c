#include "shim/cuda/replay.h"
#include "core/checks.h"
#include "shim/process/hash.h"
#include "shim/process/process.h"

struct captured_range {
    uint64_t start, end;
    double link_bytes; /* that the graph would send over PCIe, were all the range on the host */
};

struct record {
    const void *handle;
    struct graph_work work;
    size_t count;
    UT_hash_handle hh;
    struct captured_range ranges[];
};

static struct record *records;
static struct captured_range *captured;
static size_t captured_count, captured_capacity;

static int by_start(const void *a, const void *b) {
    uint64_t first = ((const struct captured_range *)a)->start;
    uint64_t second = ((const struct captured_range *)b)->start;
    return (first > second) - (first < second);
}

/* Ranges that only touch stay apart, since they may be in different allocations. */
static void merge_captured(void) {
    size_t kept = 0;
    if (captured_count > 0) {
        qsort(captured, captured_count, sizeof *captured, by_start);
    }
    for (size_t i = 0; i < captured_count; i++) {
        if (kept > 0 && captured[i].start < captured[kept - 1].end) {
            captured[kept - 1].end = MAX(captured[kept - 1].end, captured[i].end);
            captured[kept - 1].link_bytes += captured[i].link_bytes;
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
    captured[captured_count++] =
        (struct captured_range){start, end, (double)(end - start) * passes};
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

static void remember(const void *handle, struct graph_work work,
                     const struct captured_range *ranges, size_t count) {
    replay_forget(handle);
    struct record *record =
        handle != NULL && count > 0 ? malloc(sizeof *record + count * sizeof *ranges) : NULL;
    if (record != NULL) {
        record->handle = handle;
        record->work = work;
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
    remember(graph, work, captured, captured_count);
    if (was_last) {
        free(captured);
        captured = NULL;
        captured_count = captured_capacity = 0;
    }
}

void replay_copy(const void *to, const void *from) {
    ASSERT_LOCKED();
    const struct record *source = find(from);
    if (source != NULL) {
        remember(to, source->work, source->ranges, source->count);
    } else {
        replay_forget(to);
    }
}

const struct graph_work *replay_work(const void *handle) {
    ASSERT_LOCKED();
    const struct record *record = find(handle);
    return record != NULL ? &record->work : NULL;
}

void replay_add_footprint(const void *handle, struct footprint *footprint) {
    ASSERT_LOCKED();
    const struct record *record = find(handle);
    for (size_t i = 0; record != NULL && i < record->count; i++) {
        const struct captured_range *range = &record->ranges[i];
        footprint_add(footprint, (struct touch){range->start, range->end - range->start,
                                                .slot = (uint16_t)i, .use = USES_REPEATEDLY});
    }
}

/* A range's uses are taken to be spread evenly over it. */
uint64_t replay_link_bytes(const void *handle) {
    ASSERT_LOCKED();
    const struct record *record = find(handle);
    double bytes = 0;
    for (size_t i = 0; record != NULL && i < record->count; i++) {
        const struct captured_range *range = &record->ranges[i];
        bytes += range->link_bytes *
                 (double)pager_bytes_on_host(process.pager, range->start, range->end) /
                 (double)(range->end - range->start);
    }
    return (uint64_t)bytes;
}
