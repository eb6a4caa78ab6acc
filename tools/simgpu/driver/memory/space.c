#include "memory/space.h"
#include "memory/versions.h"

#include <stdlib.h>
#include <sys/mman.h>

static struct ranges mappings; /* tagged with the struct mapping */
static struct ranges areas;    /* the mmaps behind space_reserve, tagged with their start */
/* Tagged with sim.serial at the last cuMemUnmap of the address. */
static struct ranges unmapped;

/* The alignment padding stays mapped, so that Linux can merge neighbouring areas into one VMA. By
 * default a process may have only 65,530 VMAs. */
uint64_t space_reserve(uint64_t size_bytes, uint64_t alignment) {
    uint64_t area_bytes = ROUND_UP(size_bytes, 4 * KIB) + alignment;
    char *area =
        mmap(NULL, area_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED) {
        return 0;
    }
    ranges_set(&areas, (uint64_t)area, (uint64_t)area + area_bytes, (uint64_t)area);
    return ROUND_UP((uint64_t)area, alignment);
}

/* Pinned and managed memory did not come from space_reserve, so it has no area and exactly its own
 * range is unmapped. */
void space_unreserve(uint64_t start, uint64_t size_bytes) {
    uint64_t end = UINT64_MAX;
    uint64_t area = ranges_get(&areas, start, &end);
    if (area != 0) {
        ranges_set(&areas, area, end, 0);
    }
    versions_forget(start, start + size_bytes);
    munmap((void *)(area != 0 ? area : start), area != 0 ? end - area : size_bytes);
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
            context_fault("memory was unmapped while running work used it", mapping->start);
        }
        ranges_set(&unmapped, mapping->start, end, ++sim.serial);
    } else if (mapping->kind != MAPPING_REGISTERED) {
        space_unreserve(mapping->start, mapping->size_bytes);
    }
    store_release(mapping->store);
    free(mapping);
}

void space_free_context(CUcontext context) {
    const struct range *range = NULL;
    for (uint64_t at = 0; (range = ranges_after(&mappings, at)) != NULL;) {
        struct mapping *mapping = (struct mapping *)range->tag;
        at = range->end;
        if (mapping->context == context && mapping->kind != MAPPING_POOLED &&
            mapping->kind != MAPPING_GRAPH) {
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

bool mapping_serves_copy(const struct mapping *mapping, uint32_t devices) {
    bool is_guarded = mapping->kind == MAPPING_VIRTUAL || mapping->kind == MAPPING_POOLED ||
                      mapping->kind == MAPPING_GRAPH;
    return !is_guarded || (mapping->access & devices) != 0;
}

static bool may_access(const struct toucher *toucher, const struct mapping *mapping) {
    if (toucher->copies_as != 0) {
        return mapping_serves_copy(mapping, toucher->copies_as);
    }
    return mapping->access >> toucher->context->device & 1 ||
           (mapping->kind == MAPPING_PLAIN &&
            toucher->context->peers >> mapping->store->location & 1);
}

struct mapping *space_touch(struct toucher *toucher, uint64_t address) {
    struct mapping *mapping = space_find(address);
    const char *fault = NULL;
    if (mapping == NULL) {
        fault = "work touched an unmapped address";
    } else if (!may_access(toucher, mapping)) {
        fault = "work touched memory that its device has no access to";
    } else if (toucher->copies_as != 0 && mapping_is_host_frame(mapping) && !mapping->cpu_access &&
               sim.config.optional_flags) {
        fault = "a copy or memset touched a host frame that the CPU has no access to";
    } else if (mapping->kind == MAPPING_VIRTUAL &&
               ranges_get(&unmapped, address, NULL) > toucher->serial) {
        fault = "a page was unmapped while queued work still needed it";
    }
    if (fault != NULL) {
        context_fault(fault, address);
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
    }
    free(toucher->touched);
    toucher->touched = NULL;
    toucher->touched_count = 0;
}
