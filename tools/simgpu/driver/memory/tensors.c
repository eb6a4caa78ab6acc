#include "memory/tensors.h"
#include "memory/trace.h"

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
    for (size_t i = ranges_after(&tensors, address);
         i < tensors.count && tensors.items[i].start < end;) {
        struct tensor *old = (struct tensor *)tensors.items[i].tag;
        ranges_set(&tensors, old->start, old->end, 0);
        old->is_freed = true;
        trace_tensor("free", old);
        tensor_release(old);
    }
    if (size_bytes > 0) {
        struct tensor *tensor = sim_alloc(sizeof *tensor);
        *tensor =
            (struct tensor){.start = address, .end = end, .stamp = ++sim.serial, .references = 1};
        ranges_set(&tensors, address, end, (uint64_t)tensor);
        trace_tensor("new", tensor);
    }
    call_unlock();
}

enum action { CHECK, STAMP, ZERO_AND_STAMP };

static void apply(struct toucher *toucher, const struct tensor *tensor, uint64_t address,
                  uint64_t end, enum action action) {
    for (uint64_t step = 0; address < end; address += step) {
        struct mapping *mapping = space_touch(toucher, address);
        if (mapping == NULL) {
            return;
        }
        step = mapping_rest(mapping, address, end - address);
        uint64_t offset = address - mapping->start;
        uint64_t stamped_end = offset + step;
        if (action == ZERO_AND_STAMP) {
            store_fill(mapping->store, offset, step, 0);
        }
        if (action != CHECK) {
            ranges_set(&mapping->store->stamps, offset, offset + step, tensor->stamp);
        } else if (ranges_get(&mapping->store->stamps, offset, &stamped_end) != tensor->stamp ||
                   stamped_end < offset + step) {
            context_fault(toucher->context, "a live tensor lost its contents", address);
            return;
        }
    }
}

void tensor_read(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end,
                 bool fills) {
    if (tensor == NULL) {
        return;
    }
    end = MIN(end, tensor->end);
    for (uint64_t address = start, stop = end; address < end; address = stop, stop = end) {
        if (ranges_get(&tensor->written, address, &stop) != 0) {
            apply(toucher, tensor, address, stop, CHECK);
        } else if (fills) {
            apply(toucher, tensor, address, stop, ZERO_AND_STAMP);
        }
    }
    if (fills) {
        ranges_set(&tensor->written, start, end, 1);
    }
}

void tensor_wrote(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end) {
    if (tensor != NULL) {
        apply(toucher, tensor, start, MIN(end, tensor->end), STAMP);
        ranges_set(&tensor->written, start, MIN(end, tensor->end), 1);
    }
}
