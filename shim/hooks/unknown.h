/* Generic wrappers, which can stand in for a function whose signature is not known. The hooks on
 * dlsym and cuGetProcAddress return them to the program. There are 256 wrappers, and each is bound
 * permanently to one target. Both functions return NULL if all the wrappers are taken. */
#ifndef MEMSHIM_SHIM_HOOKS_UNKNOWN_H
#define MEMSHIM_SHIM_HOOKS_UNKNOWN_H

/* Returns a wrapper for an entry point that a newer driver has and memshim does not know. The entry
 * point may submit work, so each call counts as unbounded work on every stream of the context. */
void *unknown_wrap(void *real);
/* Returns a wrapper that calls a hook on cuBLAS, cuDNN or NCCL, and makes the hook pass the call to
 * the library that `scope` stands for (shim/frameworks/calls/libraries.h). Returns NULL for
 * NO_SCOPE. */
void *unknown_wrap_in_scope(void *hook, unsigned scope);

#endif
