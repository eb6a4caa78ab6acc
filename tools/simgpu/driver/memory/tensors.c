#include "memory/tensors.h"
#include "memory/trace.h"
#include "work/capture.h"

#include <stdio.h>
#include <stdlib.h>

static struct ranges tensors; /* tagged with the tensor */

struct tensor *tensor_find(uint64_t address) {
    struct tensor *tensor = (struct tensor *)ranges_get(&tensors, address, NULL);
    tensor_retain(tensor);
    return tensor;
}

void tensor_retain(struct tensor *tensor) {
    if (tensor != NULL) {
        tensor->references++;
    }
}

void tensor_release(struct tensor *tensor) {
    if (tensor != NULL && --tensor->references == 0) {
        ranges_clear(&tensor->written);
        free(tensor);
    }
}

/* An allocation counts as one tensor until a tensor inside it is announced. */
void simgpu_note_tensor(uint64_t address, int64_t size_bytes) {
    call_lock();
    uint64_t end = address + (uint64_t)llabs(size_bytes);
    const struct range *range = NULL;
    while ((range = ranges_after(&tensors, address)) != NULL && range->start < end) {
        struct tensor *old = (struct tensor *)range->tag;
        ranges_set(&tensors, old->start, old->end, 0);
        old->is_freed = true;
        trace_tensor("free", old);
        tensor_release(old);
    }
    if (size_bytes > 0) {
        struct tensor *tensor = sim_alloc(sizeof *tensor);
        *tensor = (struct tensor){.start = address,
                                  .end = end,
                                  .number = ++sim.serial,
                                  .capture_id = capture_latest_id(),
                                  .references = 1};
        ranges_set(&tensors, address, end, (uint64_t)tensor);
        trace_tensor("new", tensor);
    }
    call_unlock();
}

/* A capture's tensors take turns in the same bytes, and do so again at each replay. So they share
 * their stamps, which then tell one granule from another. */
static uint64_t stamp_at(const struct tensor *tensor, uint64_t address, uint64_t *size_bytes) {
    if (tensor->capture_id == 0) {
        return tensor->number << 1;
    }
    *size_bytes = MIN(*size_bytes, GRANULE_BYTES - address % GRANULE_BYTES);
    return (tensor->capture_id << 1) + (address / GRANULE_BYTES << 38);
}

enum action { CHECK, ZERO, STAMP_COMPUTED, STAMP_AS_MADE_UP, STAMP_COPIED };

/* Returns whether it checked made-up bytes. */
static bool apply(struct toucher *toucher, const struct tensor *tensor, uint64_t address,
                  uint64_t end, enum action action) {
    bool is_made_up = false;
    for (uint64_t step = 0; address < end; address += step) {
        struct mapping *mapping = space_touch(toucher, address);
        if (mapping == NULL) {
            break;
        }
        step = mapping_rest(mapping, address, end - address);
        uint64_t stamp = stamp_at(tensor, address, &step);
        uint64_t offset = address - mapping->start;
        uint64_t stop = offset + step;
        bool looks = action == CHECK || action == STAMP_COPIED;
        uint64_t found = looks ? ranges_get(&mapping->store->stamps, offset, &stop) : 0;
        step = stop - offset;
        if (action == ZERO) {
            store_fill(mapping->store, offset, step, 0);
        }
        if (action != CHECK) {
            bool makes_up = action == ZERO || action == STAMP_AS_MADE_UP || found & STAMP_MADE_UP;
            ranges_set(&mapping->store->stamps, offset, stop, stamp | makes_up);
        } else if ((found & ~(uint64_t)STAMP_MADE_UP) != stamp) {
            context_fault("a live tensor lost its contents", address);
            break;
        }
        is_made_up |= found & STAMP_MADE_UP;
    }
    return is_made_up;
}

unsigned tensor_read(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end,
                     bool fills) {
    if (tensor == NULL) {
        return 0;
    }
    unsigned seen = 0;
    end = MIN(end, tensor->end);
    for (uint64_t address = start, stop = end; address < end; address = stop, stop = end) {
        if (ranges_get(&tensor->written, address, &stop) != 0) {
            seen |= apply(toucher, tensor, address, stop, CHECK) ? SAW_MADE_UP : 0;
            continue;
        }
        seen |= SAW_UNWRITTEN;
        if (fills) {
            apply(toucher, tensor, address, stop, ZERO);
            ranges_set(&tensor->written, address, stop, 1);
        }
    }
    return seen;
}

void tensor_wrote(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end,
                  enum provenance provenance) {
    static const enum action actions[] = {[WAS_COMPUTED] = STAMP_COMPUTED,
                                          [WAS_MADE_UP] = STAMP_AS_MADE_UP,
                                          [WAS_COPIED] = STAMP_COPIED};
    if (tensor != NULL) {
        apply(toucher, tensor, start, MIN(end, tensor->end), actions[provenance]);
        ranges_set(&tensor->written, start, MIN(end, tensor->end), 1);
    }
}

void tensor_warn_if_made_up(const struct store *store, uint64_t offset, uint64_t size_bytes) {
    static bool has_warned;
    const struct range *range = NULL;
    for (uint64_t at = offset; !has_warned && (range = ranges_after(&store->stamps, at)) != NULL &&
                               range->start < offset + size_bytes;
         at = range->end) {
        has_warned = range->tag & STAMP_MADE_UP;
        if (has_warned) {
            fputs("simgpu: the program read a value that was never computed, since GPU code is not "
                  "executed. Loops that depend on such values, as Hugging Face's generate does, "
                  "may not end\n",
                  stderr);
        }
    }
}
