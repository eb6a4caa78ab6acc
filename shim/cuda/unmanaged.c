#include "shim/cuda/unmanaged.h"
#include "core/text.h"
#include "shim/process/hash.h"
#include "shim/profiler/profiler.h"

struct record {
    uint64_t key;
    uint64_t size_bytes;
    int device;
    const struct context *context;
    UT_hash_handle hh;
};

static struct record *records;

void unmanaged_add(uint64_t key, uint64_t size_bytes, int device, const struct context *context) {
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
}

void unmanaged_remove(uint64_t key) {
    ASSERT_LOCKED();
    struct record *record = NULL;
    HASH_FIND(hh, records, &key, sizeof key, record);
    if (record != NULL) {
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

bool unmanaged_give_back(unsigned attempt) {
    if (!process_manages()) {
        return false;
    }
    process_lock();
    const struct context *context = contexts_current_unlocking();
    uint32_t given = context != NULL && attempt < 16
                         ? pager_give_back_unlocking(process.pager, context->device, 1U << attempt)
                         : 0;
    DEBUG("the driver is out of memory; gave it %u frames", given);
    process_unlock();
    return given > 0;
}
