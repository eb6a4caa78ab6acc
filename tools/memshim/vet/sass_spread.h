/* Bounds a value's *spread*: how far values that were loaded from memory can move it. A byte that
 * is scaled by four has a spread of 1,020, so a table lookup by it stays that close to its pointer.
 */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_SPREAD_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_SPREAD_H

#include "tools/memshim/vet/sass_step.h"

/* Returns a bound for that word of the current instruction's result, or ANY_SPREAD if the
 * instruction is not a narrow load, a mask, a shift or a product with a constant. */
uint64_t sass_spread(const struct machine *machine, int word);

#endif
