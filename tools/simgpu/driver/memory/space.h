/* The simulated unified address space: which physical memory (a struct store) is mapped at each
 * address, and which devices may access it.
 *
 * Running work reaches memory through space_touch, which faults on an illegal access. It also
 * faults if cuMemUnmap has unmapped the address at any time since the work was submitted, even if
 * it has been mapped again. This check catches a pager that moves a page under queued work. */
#ifndef SIMGPU_SPACE_H
#define SIMGPU_SPACE_H

#include "memory/store.h"

/* The allocation granularity of the virtual memory API. */
#define GRANULE_BYTES (2 * MIB)

enum mapping_kind {
    MAPPING_PLAIN,      /* cuMemAlloc */
    MAPPING_POOLED,     /* cuMemAllocAsync */
    MAPPING_GRAPH,      /* a graph's allocation node */
    MAPPING_MANAGED,    /* cuMemAllocManaged */
    MAPPING_IPC,        /* cuIpcOpenMemHandle */
    MAPPING_PINNED,     /* cuMemHostAlloc */
    MAPPING_REGISTERED, /* cuMemHostRegister */
    MAPPING_VIRTUAL,    /* cuMemMap */
};

struct mapping {
    uint64_t start;
    uint64_t size_bytes;
    enum mapping_kind kind;
    struct store *store;
    CUcontext context; /* NULL for virtual mappings, which outlive contexts */
    CUmemoryPool pool;
    uint32_t access;        /* a bit for each device that may access the memory */
    bool cpu_access;        /* cuMemSetAccess has given the CPU access to this host frame */
    uint64_t id;            /* CU_POINTER_ATTRIBUTE_BUFFER_ID */
    uint64_t busy_until_ns; /* when the last work that touched the mapping ends */
};

/* The identity and access rights of one running op (work/queue.h), and the mappings that it has
 * touched so far. */
struct toucher {
    CUcontext context;
    uint64_t serial; /* sim.serial when the op was submitted */
    /* For a copy or memset, a bit for each device whose access rights apply. It is 0 for other
     * work. */
    uint32_t copies_as;
    bool in_operator; /* copied from struct op */
    struct mapping **touched;
    size_t touched_count;
};

/* Takes an address range that nothing else in the process will use and that the CPU cannot access.
 * Returns its start, or 0 on failure. space_unreserve gives the range back. */
uint64_t space_reserve(uint64_t size_bytes, uint64_t alignment);
void space_unreserve(uint64_t start, uint64_t size_bytes);

/* Maps `store` at `start` and returns the mapping, which takes over the caller's reference to the
 * store. A virtual mapping starts with no access rights. */
struct mapping *space_map(uint64_t start, uint64_t size_bytes, enum mapping_kind kind,
                          struct store *store);
/* Removes and frees the mapping. For a virtual mapping, faults if work that touched it is still
 * running on the virtual clock. */
void space_unmap(struct mapping *mapping);
/* Unmaps everything that the context owns. Pool and graph allocations outlive the context. */
void space_free_context(CUcontext context);
/* Returns the mapping that contains `address`, or NULL. */
struct mapping *space_find(uint64_t address);
/* Returns whether any byte of the range is mapped. */
bool space_overlaps(uint64_t start, uint64_t size_bytes);

/* Returns whether a copy that has the rights of the devices in the mask `devices` may access the
 * mapping. Only virtual, pool and graph memory need rights. A copy can access other memory on any
 * card. */
bool mapping_serves_copy(const struct mapping *mapping, uint32_t devices);
/* Checks an access by running work, and returns the mapping at `address`. If the access is illegal,
 * faults and returns NULL. */
struct mapping *space_touch(struct toucher *toucher, uint64_t address);
/* Records that the work ends at `end_ns`, and empties its list of touched mappings. Unmapping one
 * of them before that time is a fault. */
void space_touched_until(struct toucher *toucher, uint64_t end_ns);

static inline bool mapping_is_host_frame(const struct mapping *mapping) {
    return mapping != NULL && mapping->kind == MAPPING_VIRTUAL && mapping->store->location == HOST;
}

/* Returns the number of bytes from `address` to the end of the mapping, at most `limit_bytes`. */
static inline uint64_t mapping_rest(const struct mapping *mapping, uint64_t address,
                                    uint64_t limit_bytes) {
    return MIN(mapping->start + mapping->size_bytes - address, limit_bytes);
}

#endif
