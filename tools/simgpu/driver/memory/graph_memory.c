#include "memory/graph_memory.h"

#include <stdlib.h>

/* These structs are never freed, because an allocation's address can stay in use until the process
 * exits. */
struct allocation {
    struct mapping *mapping;
    uint32_t access; /* the mapping's access mask while it is allocated */
    bool is_held;    /* the memory will be allocated once all submitted work has run */
};

struct memory_op {
    struct op op;
    struct allocation *allocation;
    bool allocates;
};

static struct ranges allocations; /* maps a start address to its struct allocation */
static struct { uint64_t held_bytes, reserved_bytes, most_bytes; } accounts[MAX_DEVICES];

static bool run(struct op *base, struct toucher *toucher, uint64_t *time_ns) {
    (void)toucher;
    (void)time_ns;
    const struct memory_op *op = (struct memory_op *)base;
    op->allocation->mapping->access = op->allocates ? op->allocation->access : 0;
    store_spoil(op->allocation->mapping->store);
    return true;
}

static const struct op_type type = {.run = run};

static struct op *create_op(struct allocation *allocation, bool allocates) {
    struct memory_op *op = op_create(&type, sizeof *op);
    op->allocation = allocation;
    op->allocates = allocates;
    return &op->op;
}

static void hold(struct allocation *allocation, bool is_held) {
    const struct store *store = allocation->mapping->store;
    accounts[store->location].held_bytes +=
        (uint64_t)(is_held - allocation->is_held) * ROUND_UP(store->size_bytes, 512);
    allocation->is_held = is_held;
}

CUresult graph_memory_allocation_op(struct op **created, CUdeviceptr *address, uint64_t size_bytes,
                                    int device, uint32_t peers) {
    REQUIRE(size_bytes > 0, CUDA_ERROR_INVALID_VALUE);
    uint64_t start = size_bytes <= sim.config.memory_bytes ? space_reserve(size_bytes, 4 * KIB) : 0;
    REQUIRE(start != 0, CUDA_ERROR_OUT_OF_MEMORY);
    struct store *store = NULL;
    TRY(store_create(&store, size_bytes, 0, device));
    struct allocation *allocation = sim_alloc(sizeof *allocation);
    allocation->mapping = space_map(start, size_bytes, MAPPING_GRAPH, store);
    allocation->mapping->access = 0;
    allocation->access = peers | 1U << device;
    ranges_set(&allocations, start, start + 1, (uint64_t)allocation);
    *address = start;
    *created = create_op(allocation, true);
    return CUDA_SUCCESS;
}

CUresult graph_memory_free_op(struct op **created, CUdeviceptr address, bool is_now) {
    struct allocation *allocation = (struct allocation *)ranges_get(&allocations, address, NULL);
    REQUIRE(allocation != NULL && (allocation->is_held || !is_now), CUDA_ERROR_INVALID_VALUE);
    if (is_now) {
        hold(allocation, false);
    }
    *created = create_op(allocation, false);
    return CUDA_SUCCESS;
}

CUresult graph_memory_free_now(CUdeviceptr address) {
    struct op *op = NULL;
    TRY(graph_memory_free_op(&op, address, true));
    run(op, NULL, NULL);
    op_destroy(op);
    return sim.fault;
}

bool graph_memory_is_op(const struct op *op) {
    return op->type == &type;
}

static CUresult reserve_what_is_held(int device) {
    uint64_t needed_bytes = ROUND_UP(accounts[device].held_bytes, GRANULE_BYTES);
    if (needed_bytes > accounts[device].reserved_bytes) {
        TRY(device_charge(device, needed_bytes - accounts[device].reserved_bytes));
        accounts[device].reserved_bytes = needed_bytes;
        accounts[device].most_bytes = MAX(accounts[device].most_bytes, needed_bytes);
    }
    return CUDA_SUCCESS;
}

/* If the launch is refused, the second loop restores the state of every allocation. */
CUresult graph_memory_admit(struct op *const *ops, size_t count, bool frees_first) {
    bool *was_held = sim_alloc(count * sizeof *was_held);
    CUresult result = CUDA_SUCCESS;
    size_t done = 0;
    for (; done < count && result == CUDA_SUCCESS; done++) {
        const struct memory_op *op = (const struct memory_op *)ops[done];
        if (graph_memory_is_op(ops[done])) {
            was_held[done] = op->allocation->is_held;
            hold(op->allocation, op->allocates);
            result = was_held[done] == op->allocates && !(op->allocates && frees_first)
                         ? CUDA_ERROR_INVALID_VALUE
                         : reserve_what_is_held(op->allocation->mapping->store->location);
        }
    }
    while (result != CUDA_SUCCESS && done-- > 0) {
        if (graph_memory_is_op(ops[done])) {
            hold(((const struct memory_op *)ops[done])->allocation, was_held[done]);
        }
    }
    free(was_held);
    return result;
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    uint64_t needed_bytes = ROUND_UP(accounts[device].held_bytes, GRANULE_BYTES);
    device_refund(device, accounts[device].reserved_bytes - needed_bytes);
    accounts[device].reserved_bytes = needed_bytes;
    return CUDA_SUCCESS;
}

static bool is_high_mark(CUgraphMem_attribute attribute) {
    return attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ||
           attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void *value) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    *(cuuint64_t *)value =
        is_high_mark(attribute) ? accounts[device].most_bytes : accounts[device].reserved_bytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void *value) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    REQUIRE(is_high_mark(attribute) && *(cuuint64_t *)value == 0, CUDA_ERROR_INVALID_VALUE);
    accounts[device].most_bytes = accounts[device].reserved_bytes;
    return CUDA_SUCCESS;
}
