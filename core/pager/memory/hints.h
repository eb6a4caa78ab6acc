/* The placement hints that the program has given through the public API for ranges on one device. A
 * *pin* locks a range on the device. An *importance* tells the policy how much it matters that the
 * range stays there. This module applies each hint to the pages that its range overlaps. A hint
 * ends when any of its bytes are freed. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_HINTS_H
#define MEMSHIM_CORE_PAGER_MEMORY_HINTS_H

#include "core/pager/memory/pages.h"

struct hint {
    struct hint *prev, *next;
    uint64_t start, end;
    bool is_pin;
    float importance; /* from 0 to 1; ignored for a pin */
};

struct hints {
    struct pages *pages;
    struct hint *all;
};

/* These functions add a hint, which replaces any hint of the same kind on exactly the same range.
 * They return false if there is no memory. */
bool hints_add_pin(struct hints *hints, uint64_t start, uint64_t end);
bool hints_add_importance(struct hints *hints, uint64_t start, uint64_t end, float importance);
/* These functions remove the pins, or all the hints, that overlap the range. */
void hints_remove_pins(struct hints *hints, uint64_t start, uint64_t end);
void hints_remove_all(struct hints *hints, uint64_t start, uint64_t end);

#endif
