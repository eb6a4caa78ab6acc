#include "shim/cuda/unmanaged.h"
#include "core/pager/memory/allocate.h"
#include "core/text.h"
#include "shim/cuda/streams.h"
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
    budget_charge(&process.run.allocated, size_bytes);
    budget_charge(&process.run.unmanaged, size_bytes);
    if (device != NO_DEVICE) {
        budget_charge(&process.pager.device_budgets[device], size_bytes);
    }
}

void unmanaged_remove(uint64_t key) {
    struct record *record = NULL;
    HASH_FIND(hh, records, &key, sizeof key, record);
    if (record != NULL) {
        profiler_freed(key);
        process.run.allocated.used_bytes -= record->size_bytes;
        process.run.unmanaged.used_bytes -= record->size_bytes;
        if (record->device != NO_DEVICE) {
            process.pager.device_budgets[record->device].used_bytes -= record->size_bytes;
        }
        HASH_DEL(records, record);
        free(record);
    }
}

void unmanaged_forget_context(const struct context *context) {
    struct record *record = NULL;
    struct record *next = NULL;
    HASH_ITER (hh, records, record, next) {
        if (record->context == context) {
            unmanaged_remove(record->key);
        }
    }
}

void unmanaged_make_room(int device, uint64_t size_bytes) {
    struct budget *budget = &process.pager.device_budgets[device];
    struct space *space = process.pager.spaces[device];
    if (space != NULL && size_bytes <= budget->limit_bytes &&
        budget->used_bytes + size_bytes > budget->limit_bytes) {
        budget->used_bytes += size_bytes;
        allocate_shed(&process.pager, space);
        budget->used_bytes -= size_bytes;
    }
}

bool unmanaged_give_back(unsigned attempt) {
    if (!process_manages()) {
        return false;
    }
    process_lock();
    const struct context *context = devices_current_context();
    struct space *space = context != NULL ? process.pager.spaces[context->device] : NULL;
    bool gave = false;
    if (space != NULL && attempt < 16) {
        struct frames *frames = &space->pages.frames;
        uint32_t held = frames->tiers[TIER_DEVICE].count;
        frames->tiers[TIER_DEVICE].ceiling = (uint32_t)saturating_sub(held, 1U << attempt);
        allocate_shed(&process.pager, space);
        gave = frames->tiers[TIER_DEVICE].count < held;
        DEBUG("the driver is out of memory; gave it %u frames",
              held - frames->tiers[TIER_DEVICE].count);
    }
    process_unlock();
    return gave;
}
