/* The end of a context. Both functions need the lock, and go around the driver's call that may
 * destroy it.
 *
 * Before that call, memshim gives up its events in the context, and holds the context's work to be
 * unfinished. Only afterwards, when that work is surely over, is anything freed. So there is no
 * wait, and a call that fails or leaves the context alive loses nothing. */
#ifndef MEMSHIM_SHIM_HOOKS_ENDING_H
#define MEMSHIM_SHIM_HOOKS_ENDING_H

#include "shim/cuda/context/contexts.h"

/* NULL if the context is not known. */
struct context *ending_begin_unlocking(CUcontext handle);
void ending_finish_unlocking(struct context *context, bool has_ended);

#endif
