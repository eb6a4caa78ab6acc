#include "shim/cuda/memory/unmanaged.h"
#include "core/text.h"
#include "shim/process/hash.h"
#include "shim/profiler/jax.h"
#include "shim/profiler/profiler.h"

struct record {
    uint64_t key;
    uint64_t size_bytes;
    int device;
    const struct context *context;
    CUgraph graph; /* the graph that has its allocation node, until the graph is instantiated */
    UT_hash_handle hh;
};

enum { MUCH_DIVISOR = 4 };

static struct record *records;
static uint64_t total_bytes;

/* Warns once when unmanaged memory exceeds the device limit divided by MUCH_DIVISOR (safety rule
 * 10, docs/architecture.md). The warning gives the reason for the latest allocation. The allocation
 * that crosses the threshold is likely to be large or of a common kind, so its reason is likely to
 * be the main one. */
static void say_if_much(int device, const char *reason) {
    uint64_t limit_bytes =
        device != NO_DEVICE ? pager_device_facts(process.pager, device).budget.limit_bytes : 0;
    if (limit_bytes > 0 && total_bytes > limit_bytes / MUCH_DIVISOR) {
        profiler_warn(
            WARNING_PASSED_THROUGH,
            "%s of device memory is left to the driver and cannot be offloaded, because %s",
            text_size(total_bytes).text, jax_arena_reason() ?: reason);
    }
}

void unmanaged_add(uint64_t key, uint64_t size_bytes, int device, const struct context *context,
                   const char *reason) {
    ASSERT_LOCKED();
    unmanaged_remove(key);
    struct record *record = malloc(sizeof *record);
    if (record == NULL) {
        return;
    }
    *record =
        (struct record){.key = key, .size_bytes = size_bytes, .device = device, .context = context};
    HASH_ADD(hh, records, key, sizeof key, record);
    if (record->hh.tbl == NULL) {
        free(record);
        return;
    }
    profiler_count_bytes((int64_t)size_bytes, true);
    if (device != NO_DEVICE) {
        pager_charge(process.pager, device, (int64_t)size_bytes);
    }
    total_bytes += size_bytes;
    say_if_much(device == NO_DEVICE && context != NULL ? context->device : device, reason);
}

void unmanaged_remove(uint64_t key) {
    ASSERT_LOCKED();
    struct record *record = NULL;
    HASH_FIND(hh, records, &key, sizeof key, record);
    if (record != NULL) {
        total_bytes -= record->size_bytes;
        profiler_freed(key);
        profiler_count_bytes(-(int64_t)record->size_bytes, true);
        if (record->device != NO_DEVICE) {
            pager_charge(process.pager, record->device, -(int64_t)record->size_bytes);
        }
        HASH_DEL(records, record);
        free(record);
    }
}

void unmanaged_forget_context(const struct context *context) {
    ASSERT_LOCKED();
    struct record *record = NULL;
    struct record *next = NULL;
    HASH_ITER (hh, records, record, next) {
        if (record->context == context) {
            unmanaged_remove(record->key);
        }
    }
}

void unmanaged_set_graph(uint64_t key, CUgraph graph) {
    ASSERT_LOCKED();
    struct record *record = NULL;
    HASH_FIND(hh, records, &key, sizeof key, record);
    if (record != NULL) {
        record->graph = graph;
    }
}

void unmanaged_leave_graph(CUgraph graph, bool can_run) {
    ASSERT_LOCKED();
    struct record *record = NULL;
    struct record *next = NULL;
    HASH_ITER (hh, records, record, next) {
        if (graph != NULL && record->graph == graph) {
            record->graph = NULL;
            if (!can_run) {
                unmanaged_remove(record->key);
            }
        }
    }
}

bool unmanaged_give_back(unsigned attempt) {
    if (!process_manages()) {
        return false;
    }
    process_lock();
    const struct context *context = contexts_current_unlocking();
    uint32_t given = context != NULL && attempt < 16
                         ? pager_give_back_unlocking(process.pager, context->device, 1U << attempt)
                         : 0;
    DEBUG("the driver is out of memory; released %u device frames to it", given);
    process_unlock();
    return given > 0;
}

bool unmanaged_yield_host(void) {
    if (!process_manages()) {
        return false;
    }
    process_lock();
    bool has_yielded = pager_yield_host_unlocking(process.pager);
    process_unlock();
    return has_yielded;
}
