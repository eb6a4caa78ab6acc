/* Bounds a value's *spread* for the analysis in sass.h. The spread is the most by which data loaded
 * from memory can change the value. For example, a loaded byte that is multiplied by four has a
 * spread of 1,020, so a table lookup with that offset stays within 1,020 bytes of the table's
 * pointer. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_SPREAD_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_SPREAD_H

#include "tools/memshim/vet/sass_step.h"

/* `result` is the 32-bit word number `word` of the current instruction's result. Returns `result`
 * with a tighter spread if the instruction is a narrow load, a mask, a shift or a multiplication by
 * a constant. */
struct value sass_narrow_spread(const struct machine *machine, int word, struct value result);

#endif
