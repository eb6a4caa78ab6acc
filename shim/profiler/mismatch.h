/* Explains a *mismatch*: with MEMSHIM_VERIFY=on, the pager has found that a page's contents changed
 * during a move or while the page was on the host. The explanation names the tensor that changed
 * and the kernels that ran meanwhile. Both functions need the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_MISMATCH_H
#define MEMSHIM_SHIM_PROFILER_MISMATCH_H

#include "core/pager/pager.h"

/* Records the kernel name of the work to which the pager has just given a sequence number. Pass
 * NULL for a copy or a memset. */
void mismatch_note_work(const char *name);
/* Prints a warning about the first mismatch, and records that mismatch for the report. Later
 * mismatches are ignored. */
void mismatch_explain(const struct mismatch *mismatch);

#endif
