/* How many device frames will be needed at each coming moment: a tree over time that
 * adds to a prefix, and finds the peak of a range, in logarithmic time. */
#ifndef MEMSHIM_POLICIES_FORECAST_H
#define MEMSHIM_POLICIES_FORECAST_H

#include "core/base.h"

enum { FORECAST_SLOTS = 4096 };

struct forecast {
    uint64_t start;                   /* the time of slot 0 */
    unsigned shift;                   /* a slot spans 2^shift launches */
    unsigned slots;                   /* in use; a power of two */
    int32_t peak[2 * FORECAST_SLOTS]; /* of a subtree, its own `added` included */
    int32_t added[2 * FORECAST_SLOTS];
};

/* To fill it: reset, raise each time to its demand, and seal. */
void forecast_reset(struct forecast *forecast, uint64_t start, uint64_t length);
void forecast_raise(struct forecast *forecast, uint64_t time, int32_t demand);
void forecast_seal(struct forecast *forecast);

void forecast_add_before(struct forecast *forecast, uint64_t end, int32_t change);
/* The peak from `from` up to the slot of `end`; INT32_MIN if that is no time at all. */
int32_t forecast_peak(const struct forecast *forecast, uint64_t from, uint64_t end);

#endif
