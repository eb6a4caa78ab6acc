/* Proves from a kernel's machine code that it reaches global memory only through the pointers in
 * its parameters. Machine code has no types, so any aligned word there may be one. It follows data
 * alone: an offset that is built up by branches on loaded values is not seen to depend on them. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_H

#include "tools/memshim/vet/sass_step.h"

enum { OLDEST_ARCHITECTURE = 75, NEWEST_ARCHITECTURE = 121 };

struct verdict sass_judge(const struct sass_code *code, struct sass_target target);
/* Whether it reads, in a loop, memory that someone else may change. */
bool sass_may_wait(const struct sass_code *code);

#endif
