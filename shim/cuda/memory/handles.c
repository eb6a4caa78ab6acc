#include "shim/cuda/memory/handles.h"

#include "core/ranges.h"
#include "shim/cuda/memory/unmanaged.h"
#include "shim/process/hash.h"

struct memory {
    CUmemGenericAllocationHandle handle; /* the key in `referenced`, while there are references */
    unsigned references, mappings;
    UT_hash_handle hh;
};

struct mapping {
    RANGE_MEMBERS;
    struct memory *memory;
    struct mapping *next; /* in the list that handles_begin_unmap returns */
};

static struct memory *referenced;
static struct ranges mapped;

/* Returns the memory's key for unmanaged.h. The complement of a record's address is never a device
 * address, so the key cannot collide with the key of an allocation. */
static uint64_t key_of(const struct memory *memory) {
    return ~(uint64_t)memory;
}

static struct memory *find(CUmemGenericAllocationHandle handle) {
    struct memory *memory = NULL;
    HASH_FIND(hh, referenced, &handle, sizeof handle, memory);
    return memory;
}

static void refer(struct memory *memory, CUmemGenericAllocationHandle handle) {
    if (memory->references == 0) {
        memory->handle = handle;
        HASH_ADD(hh, referenced, handle, sizeof handle, memory);
    }
    memory->references += memory->hh.tbl != NULL;
}

static void forget_if_gone(struct memory *memory) {
    if (memory->references + memory->mappings == 0) {
        unmanaged_remove(key_of(memory));
        free(memory);
    }
}

void handles_created(CUmemGenericAllocationHandle handle, uint64_t size_bytes, int device) {
    ASSERT_LOCKED();
    struct memory *memory = calloc(1, sizeof *memory);
    if (memory != NULL) {
        unmanaged_add(key_of(memory), size_bytes, device, NULL,
                      "the program makes it with cuMemCreate");
        refer(memory, handle);
        forget_if_gone(memory);
    }
}

void handles_retained(CUmemGenericAllocationHandle handle, uint64_t address) {
    ASSERT_LOCKED();
    const struct mapping *mapping = (struct mapping *)ranges_find(&mapped, address);
    if (mapping != NULL) {
        refer(mapping->memory, handle);
    }
}

void handles_released(CUmemGenericAllocationHandle handle) {
    ASSERT_LOCKED();
    struct memory *memory = find(handle);
    if (memory != NULL && --memory->references == 0) {
        HASH_DEL(referenced, memory);
        forget_if_gone(memory);
    }
}

void handles_mapped(CUmemGenericAllocationHandle handle, uint64_t address, uint64_t size_bytes) {
    ASSERT_LOCKED();
    handles_end_unmap(handles_begin_unmap(address, size_bytes), true);
    struct memory *memory = find(handle);
    struct mapping *mapping = memory != NULL ? malloc(sizeof *mapping) : NULL;
    if (mapping != NULL) {
        *mapping =
            (struct mapping){.start = address, .end = address + size_bytes, .memory = memory};
        memory->mappings++;
        ranges_add(&mapped, &mapping->range);
    }
}

struct mapping *handles_begin_unmap(uint64_t address, uint64_t size_bytes) {
    ASSERT_LOCKED();
    struct mapping *mappings = NULL;
    struct mapping *mapping = NULL;
    while ((mapping = (struct mapping *)ranges_from(&mapped, address)) != NULL &&
           mapping->start < address + size_bytes) {
        ranges_remove(&mapped, &mapping->range);
        mapping->next = mappings;
        mappings = mapping;
    }
    return mappings;
}

void handles_end_unmap(struct mapping *mappings, bool is_unmapped) {
    ASSERT_LOCKED();
    while (mappings != NULL) {
        struct mapping *mapping = mappings;
        mappings = mapping->next;
        if (is_unmapped) {
            mapping->memory->mappings--;
            forget_if_gone(mapping->memory);
            free(mapping);
        } else {
            ranges_add(&mapped, &mapping->range);
        }
    }
}
