#include "memory/space.h"

#include <stdlib.h>
#include <sys/mman.h>

static struct ranges mappings; /* tagged with the mapping */
static struct ranges unmapped; /* tagged with the serial of the last virtual unmap */

uint64_t space_reserve(uint64_t size_bytes, uint64_t alignment) {
    size_bytes = ROUND_UP(size_bytes, 4 * KIB);
    char *area = mmap(NULL, size_bytes + alignment, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED) {
        return 0;
    }
    uint64_t lead = ROUND_UP((uint64_t)area, alignment) - (uint64_t)area;
    munmap(area, lead);
    munmap(area + lead + size_bytes, alignment - lead);
    return (uint64_t)area + lead;
}

void space_unreserve(uint64_t start, uint64_t size_bytes) {
    munmap((void *)start, size_bytes);
}

struct mapping *space_map(uint64_t start, uint64_t size_bytes, enum mapping_kind kind,
                          struct store *store) {
    struct mapping *mapping = sim_alloc(sizeof *mapping);
    *mapping = (struct mapping){
        .start = start, .size_bytes = size_bytes, .kind = kind, .store = store, .id = ++sim.serial};
    if (kind != MAPPING_VIRTUAL) {
        mapping->context = context_current();
        mapping->access = store->location == HOST || kind == MAPPING_MANAGED
                              ? UINT32_MAX
                              : 1U << mapping->context->device;
    }
    ranges_set(&mappings, start, start + size_bytes, (uint64_t)mapping);
    return mapping;
}

void space_unmap(struct mapping *mapping) {
    uint64_t end = mapping->start + mapping->size_bytes;
    ranges_set(&mappings, mapping->start, end, 0);
    if (mapping->kind == MAPPING_VIRTUAL) {
        if (mapping->busy_until_ns > sim.stats.clock_ns) {
            context_fault(mapping->busy_context, "unmapped under running work", mapping->start);
        }
        ranges_set(&unmapped, mapping->start, end, ++sim.serial);
    } else if (mapping->kind != MAPPING_REGISTERED) {
        space_unreserve(mapping->start, mapping->size_bytes);
    }
    store_release(mapping->store);
    free(mapping);
}

void space_free_context(CUcontext context) {
    for (size_t i = mappings.count; i-- > 0;) {
        struct mapping *mapping = (struct mapping *)mappings.items[i].tag;
        if (mapping->context == context && mapping->kind != MAPPING_POOLED) {
            space_unmap(mapping);
        }
    }
}

struct mapping *space_find(uint64_t address) {
    return (struct mapping *)ranges_get(&mappings, address, NULL);
}

bool space_overlaps(uint64_t start, uint64_t size_bytes) {
    uint64_t end = start + size_bytes;
    return ranges_get(&mappings, start, &end) != 0 || end < start + size_bytes;
}

static bool may_access(const struct toucher *toucher, const struct mapping *mapping) {
    if (mapping->access >> toucher->context->device & 1) {
        return true;
    }
    if (mapping->kind == MAPPING_VIRTUAL) {
        return toucher->any_device && mapping->access != 0;
    }
    return toucher->any_device || (mapping->kind == MAPPING_PLAIN &&
                                   toucher->context->peers >> mapping->store->location & 1);
}

struct mapping *space_touch(struct toucher *toucher, uint64_t address) {
    struct mapping *mapping = space_find(address);
    const char *fault = NULL;
    if (mapping == NULL) {
        fault = "work touched an unmapped address";
    } else if (!may_access(toucher, mapping)) {
        fault = "work touched memory that its device has no access to";
    } else if (mapping->kind == MAPPING_VIRTUAL &&
               ranges_get(&unmapped, address, NULL) > toucher->serial) {
        fault = "a page was unmapped under work that touches it";
    }
    if (fault != NULL) {
        context_fault(toucher->context, fault, address);
        return NULL;
    }
    size_t count = toucher->touched_count;
    if (count == 0 || toucher->touched[count - 1] != mapping) {
        if ((count & (count - 1)) == 0) {
            toucher->touched = sim_resize(toucher->touched, MAX(2 * count, 1) * sizeof(void *));
        }
        toucher->touched[toucher->touched_count++] = mapping;
    }
    return mapping;
}

void space_touched_until(struct toucher *toucher, uint64_t end_ns) {
    for (size_t i = 0; i < toucher->touched_count; i++) {
        struct mapping *mapping = toucher->touched[i];
        mapping->busy_until_ns = MAX(mapping->busy_until_ns, end_ns);
        mapping->busy_context = toucher->context;
    }
    free(toucher->touched);
    toucher->touched = NULL;
    toucher->touched_count = 0;
}
