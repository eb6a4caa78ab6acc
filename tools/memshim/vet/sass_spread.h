/* Bounds a value's *spread*: how far values that were loaded from memory can move it. A byte that
 * is scaled by four has a spread of 1,020, so a table lookup by it stays that close to its pointer.
 */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_SPREAD_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_SPREAD_H

#include "tools/memshim/vet/sass_step.h"

/* Takes that word of the current instruction's result, and gives it a closer bound if the
 * instruction is a narrow load, a mask, a shift or a product with a constant. */
struct value sass_narrow_spread(const struct machine *machine, int word, struct value result);

#endif
