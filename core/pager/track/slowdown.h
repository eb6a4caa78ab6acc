/* How much longer launches take because they use host pages in place, over PCIe. Only the report
 * reads this.
 *
 * A launch that uses much in place is timed. From its time is taken that of an *equivalent* launch,
 * of the same kernel on as many bytes, whose pages were all on the device. A model's layers repeat,
 * so there mostly is one. For a CUDA graph, the equivalents of its kernels are added up. Where
 * there is none, and for launches that are too small to time, the bytes are charged at the rate
 * that the probe measured. */
#ifndef MEMSHIM_CORE_PAGER_TRACK_SLOWDOWN_H
#define MEMSHIM_CORE_PAGER_TRACK_SLOWDOWN_H

#include "core/pager/pager.h"

enum { EQUIVALENTS = 2048 };

struct slowdown {
    double ns_per_byte;
    double digest_ns_per_byte; /* the best that has been timed; digests take this from the program's
                                  kernels */
    /* The total is the sum of these. The first grows as launches are submitted, and the second as
     * their timings are read. */
    double estimated_ns, correction_ns;
    bool has_arenas; /* work has pointed into an allocation, of which it may use any part */
    struct equivalent {
        uint32_t key;
        uint32_t resident_count; /* of the launches with nothing in place that were timed */
        float resident_ns;       /* the shortest of them */
        float
            inferred_ns; /* the shortest of the others, less the estimate for its bytes in place */
    } equivalents[EQUIVALENTS];
};

/* The indices of a timed launch's notes. */
enum { SLOWDOWN_NOTE_KEY, SLOWDOWN_NOTE_LINK_BYTES, SLOWDOWN_NOTE_RESIDENT_NS };

/* Equivalent launches have the same key. */
static inline uint32_t slowdown_key(uint32_t signature, uint64_t used_bytes) {
    return (uint32_t)(hash_mix(signature, used_bytes) >> 32);
}

/* How long such a launch takes with all its pages on the device, or 0 if none has been timed. */
uint64_t slowdown_resident_ns(const struct slowdown *slowdown, uint32_t key);

/* Counts a launch that sends `link_bytes` over PCIe, and returns whether to time it. */
bool slowdown_add_launch(struct slowdown *slowdown, uint32_t key, uint64_t link_bytes,
                         bool is_link_busy);
void slowdown_see_span(struct slowdown *slowdown, const struct timed_span *span,
                       uint64_t duration_ns);

#endif
