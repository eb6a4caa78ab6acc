/* What the program has said of its buffers: that they stay on the device, or how much they matter.
 * A hint ends when any of its bytes are freed. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_HINTS_H
#define MEMSHIM_CORE_PAGER_MEMORY_HINTS_H

#include "core/pager/memory/pages.h"

struct hint {
    struct hint *prev, *next;
    uint64_t start, end;
    bool is_pin;
    float importance;
};

struct hints {
    struct pages *pages;
    struct hint *all;
};

/* Each replaces a hint of its kind on the same range. False if there is no memory. */
bool hints_add_pin(struct hints *hints, uint64_t start, uint64_t end);
bool hints_add_importance(struct hints *hints, uint64_t start, uint64_t end, float importance);
/* These end the hints that overlap the range. */
void hints_remove_pins(struct hints *hints, uint64_t start, uint64_t end);
void hints_remove_all(struct hints *hints, uint64_t start, uint64_t end);

#endif
