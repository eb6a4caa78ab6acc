/* Explains a mismatch that MEMSHIM_VERIFY=on has found: whose bytes changed, and which kernels ran
 * meanwhile. Both functions need the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_MISMATCH_H
#define MEMSHIM_SHIM_PROFILER_MISMATCH_H

#include "core/pager/pager.h"

/* Notes the name of the work that the pager has just numbered. A copy or memset has a NULL name. */
void mismatch_note_work(const char *name);
/* Prints a warning about the first mismatch, and records the mismatch for the report. */
void mismatch_explain(const struct mismatch *mismatch);

#endif
