/* Wrappers that work for a function of any signature. Both functions return NULL if the wrappers
 * have run out. */
#ifndef MEMSHIM_SHIM_HOOKS_UNKNOWN_H
#define MEMSHIM_SHIM_HOOKS_UNKNOWN_H

/* For an entry point that a newer driver has and our headers do not. It may submit work, so each
 * call counts as unbounded work on every stream of the context. */
void *unknown_wrap(void *real);
/* For a hook on cuBLAS or cuDNN, which is to pass its calls to one version of that library. */
void *unknown_wrap_in_scope(void *hook, unsigned scope);

#endif
