#include "memory/tensors.h"
#include "memory/trace.h"
#include "work/capture.h"
#include "work/operators.h"

#include <stdio.h>
#include <stdlib.h>

/* Three maps from addresses to tensors: the allocated tensors, the freed tensors that a graph's
 * replay has written, and the tensors freed since the last launch. `replayed` holds no reference,
 * so a tensor leaves it when the last graph that refers to the tensor is destroyed. */
static struct ranges live, replayed, just_freed;
/* The addresses of all tensors that were allocated or referred to during a capture. */
static struct ranges of_graphs;

/* Marks the tensor as captured. A graph keeps using the tensor's address after the tensor is
 * freed. */
static void give_to_graphs(struct tensor *tensor) {
    tensor->was_captured = true;
    ranges_set(&of_graphs, tensor->start, tensor->end, 1);
}

static struct tensor *find_in(const struct ranges *tensors, uint64_t address) {
    struct tensor *tensor = (struct tensor *)ranges_get(tensors, address, NULL);
    tensor_retain(tensor);
    if (tensor != NULL && capture_any_open()) {
        give_to_graphs(tensor);
    }
    return tensor;
}

struct tensor *tensor_find(uint64_t address) {
    return find_in(&live, address);
}

struct tensor *tensor_find_or_replayed(uint64_t address) {
    return tensor_find(address) ?: find_in(&replayed, address);
}

struct tensor *tensor_find_for_kernel(uint64_t address) {
    const struct range *range = ranges_after(&just_freed, address);
    return range != NULL && range->start == address ? find_in(&just_freed, address)
                                                    : tensor_find_or_replayed(address);
}

void tensor_retain(struct tensor *tensor) {
    if (tensor != NULL) {
        tensor->references++;
    }
}

/* Removes the whole of the first tensor that overlaps the range from the set, and returns that
 * tensor. Returns NULL if no tensor overlaps. */
static struct tensor *take_overlapping(struct ranges *tensors, uint64_t start, uint64_t end) {
    const struct range *range = ranges_after(tensors, start);
    if (range == NULL || range->start >= end) {
        return NULL;
    }
    struct tensor *tensor = (struct tensor *)range->tag;
    ranges_set(tensors, tensor->start, tensor->end, 0);
    return tensor;
}

static void forget_replayed(uint64_t start, uint64_t end) {
    while (take_overlapping(&replayed, start, end) != NULL) {
    }
}

void tensor_release(struct tensor *tensor) {
    if (tensor != NULL && --tensor->references == 0) {
        if (ranges_get(&replayed, tensor->start, NULL) == (uint64_t)tensor) {
            forget_replayed(tensor->start, tensor->end);
        }
        ranges_clear(&tensor->written);
        free(tensor);
    }
}

void tensor_submitted(struct tensor *tensor) {
    if (tensor != NULL && tensor->is_freed && tensor->was_captured) {
        forget_replayed(tensor->start, tensor->end);
        ranges_set(&replayed, tensor->start, tensor->end, (uint64_t)tensor);
    }
}

static void forget_just_freed(uint64_t start, uint64_t end) {
    for (struct tensor *old; (old = take_overlapping(&just_freed, start, end)) != NULL;) {
        tensor_release(old);
    }
}

void tensors_forget_just_freed(void) {
    forget_just_freed(0, UINT64_MAX);
}

/* A whole cudaMalloc allocation counts as one tensor until the framework reports a tensor inside
 * it. */
void simgpu_note_tensor(uint64_t address, int64_t size_bytes) {
    call_lock();
    uint64_t end = address + (uint64_t)llabs(size_bytes);
    if (size_bytes == SIMGPU_ALLOCATION_FREED) {
        tensors_forget_just_freed();
    }
    forget_just_freed(address, end);
    forget_replayed(address, end);
    for (struct tensor *old; (old = take_overlapping(&live, address, end)) != NULL;) {
        old->is_freed = true;
        trace_tensor("free", old);
        if (size_bytes < SIMGPU_ALLOCATION_FREED && old->start == address && old->end == end) {
            ranges_set(&just_freed, address, end, (uint64_t)old);
        } else {
            tensor_release(old);
        }
    }
    if (size_bytes > 0) {
        struct tensor *tensor = sim_alloc(sizeof *tensor);
        *tensor =
            (struct tensor){.start = address, .end = end, .number = ++sim.serial, .references = 1};
        ranges_set(&live, address, end, (uint64_t)tensor);
        if (capture_any_open()) {
            give_to_graphs(tensor);
        }
        trace_tensor("new", tensor);
    }
    call_unlock();
}

unsigned tensor_read(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end) {
    if (tensor == NULL) {
        return 0;
    }
    /* Normally a tensor has lost its bytes once work writes them through another tensor. Captured
     * tensors are exempt, because several of them reuse the same bytes in each replay. The
     * exemption goes by address, because PyTorch reports these tensors again, outside any capture,
     * when it restores a pool's state. */
    uint64_t newest_allowed =
        ranges_get(&of_graphs, tensor->start, NULL) != 0 ? UINT64_MAX : tensor->newest_version;
    unsigned seen = 0;
    end = MIN(end, tensor->end);
    for (uint64_t address = start, stop = end; address < end; address = stop, stop = end) {
        bool is_written = ranges_get(&tensor->written, address, &stop) != 0;
        seen |= !is_written                                              ? SAW_UNWRITTEN
                : versions_check(toucher, address, stop, newest_allowed) ? SAW_MADE_UP
                                                                         : 0;
        if (toucher->in_operator && sim.fault == CUDA_SUCCESS) {
            operators_see(address, stop, is_written);
        }
    }
    return seen;
}

void tensor_wrote(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end,
                  enum provenance provenance) {
    uint64_t address = start;
    if (tensor != NULL && start < tensor->end) {
        address = MIN(end, tensor->end);
        versions_renew(toucher, start, address, provenance);
        ranges_set(&tensor->written, start, address, 1);
        tensor->newest_version = versions_newest();
    }
    for (uint64_t stop = end; address < end; address = stop, stop = end) {
        if (versions_get(address, &stop) != 0) {
            versions_renew(toucher, address, stop, provenance);
        }
    }
}

/* Outside an operator (work/operators.h), nothing will supply the kernel's results later. A kernel
 * only reads most of the tensors that it refers to, so in that case bytes that held real values are
 * not marked as made up. */
void tensor_may_have_written(struct toucher *toucher, struct tensor *tensor, uint64_t start,
                             uint64_t end) {
    for (uint64_t address = start, stop = end; address < end; address = stop, stop = end) {
        bool is_written = ranges_get(&tensor->written, address, &stop) != 0;
        tensor_wrote(toucher, tensor, address, stop,
                     !is_written            ? WAS_ZEROED
                     : toucher->in_operator ? WAS_MADE_UP
                                            : WAS_KEPT);
    }
}

void tensor_check_host_read(const struct store *store, uint64_t offset, uint64_t size_bytes) {
    static bool has_warned;
    uint64_t end = offset + size_bytes;
    if (has_warned || versions_find_made_up(store, offset, end) == end) {
        return;
    }
    if (sim.config.computes) {
        operators_refuse_host_read();
    }
    has_warned = true;
    fputs("simgpu: the program read a value that was never computed, since GPU code is not "
          "executed. Loops that depend on such values, as Hugging Face's generate does, may not "
          "end. For PyTorch, --compute gives real values\n",
          stderr);
}
