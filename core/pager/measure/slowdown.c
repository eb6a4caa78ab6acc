#include "core/pager/measure/slowdown.h"
#include "core/pager/tunables.h"

#include <float.h>

/* The table is a two-way set-associative cache. Returns the first slot of the key's set. */
static size_t first_place_of(uint32_t key) {
    return (size_t)(key % (EQUIVALENTS / 2)) * 2;
}

/* Finds or inserts the key. A new key evicts the older of the two entries in its set. */
static struct equivalent *equivalent_of(struct slowdown *slowdown, uint32_t key) {
    struct equivalent *first = &slowdown->equivalents[first_place_of(key)];
    if (first[0].key == key || first[1].key == key) {
        return first[0].key == key ? first : first + 1;
    }
    first[1] = first[0];
    first[0] = (struct equivalent){key, 0, FLT_MAX, FLT_MAX};
    return first;
}

static float on_device_ns_of(const struct equivalent *equivalent) {
    return equivalent->resident_ns != FLT_MAX ? equivalent->resident_ns : equivalent->inferred_ns;
}

uint64_t slowdown_resident_ns(const struct slowdown *slowdown, uint32_t key) {
    const struct equivalent *first = &slowdown->equivalents[first_place_of(key)];
    const struct equivalent *equivalent = first->key == key ? first : first + 1;
    float ns = equivalent->key == key ? on_device_ns_of(equivalent) : FLT_MAX;
    return ns != FLT_MAX ? MAX((uint64_t)ns, 1) : 0;
}

bool slowdown_add_launch(struct slowdown *slowdown, uint32_t key, uint64_t link_bytes,
                         bool is_link_busy) {
    slowdown->estimated_ns += (double)link_bytes * slowdown->ns_per_byte;
    if (link_bytes > 0) {
        return link_bytes >= TIMED_IN_PLACE_BYTES || is_link_busy;
    }
    struct equivalent *equivalent = equivalent_of(slowdown, key);
    bool is_wanted = equivalent->resident_count < TIMED_EQUIVALENTS;
    equivalent->resident_count += is_wanted;
    return is_wanted;
}

static void see_launch(struct slowdown *slowdown, const struct timed_span *span,
                       uint64_t duration_ns) {
    struct equivalent *equivalent =
        equivalent_of(slowdown, (uint32_t)span->notes[SLOWDOWN_NOTE_KEY]);
    uint64_t link_bytes = span->notes[SLOWDOWN_NOTE_LINK_BYTES];
    float lasted_ns = (float)duration_ns;
    if (link_bytes == 0) {
        equivalent->resident_ns = MIN(equivalent->resident_ns, lasted_ns);
        return;
    }
    float estimated_ns = (float)((double)link_bytes * slowdown->ns_per_byte);
    equivalent->inferred_ns = MIN(equivalent->inferred_ns, MAX(lasted_ns - estimated_ns, 0));
    uint64_t given_ns = span->notes[SLOWDOWN_NOTE_RESIDENT_NS];
    float on_device_ns = given_ns != 0 ? (float)given_ns : on_device_ns_of(equivalent);
    slowdown->correction_ns += MAX(lasted_ns - on_device_ns, 0) - estimated_ns;
}

void slowdown_see_span(struct slowdown *slowdown, const struct timed_span *span,
                       uint64_t duration_ns) {
    if (span->kind == SPAN_LAUNCH) {
        see_launch(slowdown, span, duration_ns);
        return;
    }
    double ns_per_byte = (double)duration_ns / (double)span->bytes;
    if (slowdown->digest_ns_per_byte == 0 || ns_per_byte < slowdown->digest_ns_per_byte) {
        slowdown->digest_ns_per_byte = ns_per_byte;
    }
}
