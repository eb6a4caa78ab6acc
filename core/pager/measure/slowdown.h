/* How much longer launches take because they use host pages in place, over PCIe. Only the report
 * reads these figures.
 *
 * A launch that uses many bytes in place is timed. Its slowdown is its time minus the time of an
 * *equivalent* launch: one of the same kernel on as many bytes, whose pages were all on the device.
 * A model's layers repeat, so an equivalent launch usually exists. For a CUDA graph, the times of
 * its kernels' equivalents are added up. Launches that have no equivalent, or are too small to
 * time, are charged for their host bytes at the rate that the probe measured. */
#ifndef MEMSHIM_CORE_PAGER_MEASURE_SLOWDOWN_H
#define MEMSHIM_CORE_PAGER_MEASURE_SLOWDOWN_H

#include "core/pager/types.h"

enum { EQUIVALENTS = 2048 };

struct slowdown {
    double ns_per_byte; /* the cost of using host bytes in place, as the probe measured it */
    /* The fastest rate at which the digest kernel has been timed. Digests take this much GPU time
     * from the program's kernels. */
    double digest_ns_per_byte;
    /* The total slowdown is the sum of these two. estimated_ns grows as launches are submitted, and
     * correction_ns changes as their timings are read. */
    double estimated_ns, correction_ns;
    /* Work has used an allocation that seems to be another allocator's arena: no tensor was known
     * at the pointer, and the pointer was not at the start of the memory or the memory was larger
     * than the device. The pager cannot know which part such work uses. */
    bool has_arenas;
    struct equivalent {
        uint32_t key;
        uint32_t resident_count; /* how many launches with all pages on the device were timed */
        float resident_ns;       /* the shortest of those timings; FLT_MAX until one is read */
        /* The shortest time of a launch that used host pages, minus the estimated cost
         * of those pages. */
        float inferred_ns;
    } equivalents[EQUIVALENTS];
};

/* The indices of a timed launch's notes. */
enum { SLOWDOWN_NOTE_KEY, SLOWDOWN_NOTE_LINK_BYTES, SLOWDOWN_NOTE_RESIDENT_NS };

/* Equivalent launches have the same key. */
static inline uint32_t slowdown_key(uint32_t signature, uint64_t used_bytes) {
    return (uint32_t)(hash_mix(signature, used_bytes) >> 32);
}

/* Returns how long a launch with this key takes with all its pages on the device, or 0 if no launch
 * with this key has been timed. If only launches that used host pages have been timed, the result
 * is the estimate `inferred_ns`. */
uint64_t slowdown_resident_ns(const struct slowdown *slowdown, uint32_t key);

/* Counts a launch that sends `link_bytes` over PCIe, and returns whether to time it. */
bool slowdown_add_launch(struct slowdown *slowdown, uint32_t key, uint64_t link_bytes,
                         bool is_link_busy);
/* Updates the estimates from the timing of a SPAN_LAUNCH or a SPAN_DIGEST. */
void slowdown_see_span(struct slowdown *slowdown, const struct timed_span *span,
                       uint64_t duration_ns);

#endif
