/* The unified address space: what is mapped where, and who may touch it. */
#ifndef SIMGPU_SPACE_H
#define SIMGPU_SPACE_H

#include "memory/store.h"

#define GRANULE_BYTES (2 * MIB)

enum mapping_kind {
    MAPPING_PLAIN,
    MAPPING_POOLED,
    MAPPING_GRAPH,
    MAPPING_MANAGED,
    MAPPING_IPC,
    MAPPING_PINNED,
    MAPPING_REGISTERED,
    MAPPING_VIRTUAL,
};

struct mapping {
    uint64_t start;
    uint64_t size_bytes;
    enum mapping_kind kind;
    struct store *store;
    CUcontext context; /* NULL for virtual mappings, which outlive contexts */
    CUmemoryPool pool;
    uint32_t access; /* a bit a device */
    bool cpu_access; /* to a host frame */
    uint64_t id;
    uint64_t busy_until_ns;
};

/* One piece of work's view of memory. */
struct toucher {
    CUcontext context;
    uint64_t serial;    /* when it was submitted */
    uint32_t copies_as; /* for a copy or memset, a bit for each device whose rights it has */
    bool is_operators;  /* as in struct op */
    struct mapping **touched;
    size_t touched_count;
};

/* Addresses that nothing else in the process will use, and that the CPU cannot touch. */
uint64_t space_reserve(uint64_t size_bytes, uint64_t alignment);
void space_unreserve(uint64_t start, uint64_t size_bytes);

/* Takes over the caller's reference to `store`. */
struct mapping *space_map(uint64_t start, uint64_t size_bytes, enum mapping_kind kind,
                          struct store *store);
void space_unmap(struct mapping *mapping);
void space_free_context(CUcontext context);
struct mapping *space_find(uint64_t address);
bool space_overlaps(uint64_t start, uint64_t size_bytes);

/* A copy reaches ordinary memory on every card, but mapped and pooled memory only by its rights. */
bool mapping_serves_copy(const struct mapping *mapping, uint32_t devices);
/* The mapping that running work reaches at `address`, or NULL after a fault. */
struct mapping *space_touch(struct toucher *toucher, uint64_t address);
/* The work ends at `end_ns`. Unmapping what it touched before then is a fault. */
void space_touched_until(struct toucher *toucher, uint64_t end_ns);

static inline bool mapping_is_host_frame(const struct mapping *mapping) {
    return mapping != NULL && mapping->kind == MAPPING_VIRTUAL && mapping->store->location == HOST;
}

static inline uint64_t mapping_rest(const struct mapping *mapping, uint64_t address,
                                    uint64_t limit_bytes) {
    return MIN(mapping->start + mapping->size_bytes - address, limit_bytes);
}

#endif
