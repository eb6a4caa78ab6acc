/* A static analysis of SASS, NVIDIA's machine code. It tries to prove that a kernel accesses global
 * memory only through the pointers in its parameters, so that memshim can move other pages while
 * the kernel runs. core/kernels/verdict.h defines the possible results.
 *
 * The method is abstract interpretation. sass_code.h parses the code, sass_value.h defines the
 * abstract values, sass_step.h interprets one instruction, and sass.c iterates over the control
 * flow to a fixed point.
 *
 * Machine code has no types, so any aligned word of the parameters is treated as a possible
 * pointer. The analysis tracks data flow but not control dependence: if branches on loaded values
 * build up an offset, the analysis does not see that the offset depends on those values. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_H

#include "tools/memshim/vet/sass_step.h"

enum { OLDEST_ARCHITECTURE = 75, NEWEST_ARCHITECTURE = 121 };

/* Analyses a kernel and returns its verdict. Empty code, and code for an architecture outside the
 * range above, is unbounded. */
struct verdict sass_judge(const struct sass_code *code, struct sass_target target);
/* Returns whether the kernel appears to poll: to read, in a loop, memory that the host or another
 * kernel may change. Such a kernel may be waiting for other work. */
bool sass_may_wait(const struct sass_code *code);

#endif
