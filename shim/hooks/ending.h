/* Cleans up when a context is destroyed. The hooks in context.c call these two functions, with the
 * lock held, before and after each driver call that may destroy a context.
 *
 * Before the driver's call, memshim gives up the CUDA events that it has in the context, and treats
 * the context's work as unfinished. Nothing is freed until after the call, when that work is
 * certainly over. memshim therefore never waits for the GPU here, and loses nothing if the call
 * fails or leaves the context alive. */
#ifndef MEMSHIM_SHIM_HOOKS_ENDING_H
#define MEMSHIM_SHIM_HOOKS_ENDING_H

#include "shim/cuda/context/contexts.h"

/* Pauses the tracking of the context's work, after waiting for any other thread that may be
 * destroying the context. Returns the context's record. Returns NULL if the context is not known or
 * this thread is already destroying it, and then ending_finish_unlocking must not be called. */
struct context *ending_begin_unlocking(CUcontext handle);
/* If `has_ended`, frees the context's allocations and its record. Otherwise resumes the tracking of
 * the context's work. */
void ending_finish_unlocking(struct context *context, bool has_ended);

#endif
