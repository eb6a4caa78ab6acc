/* Wrappers for entry points that a newer driver has and our headers do not. Any of them may
 * submit work, so each call counts as unbounded work on every stream of the context. */
#ifndef MEMSHIM_SHIM_HOOKS_UNKNOWN_H
#define MEMSHIM_SHIM_HOOKS_UNKNOWN_H

/* NULL, which reads as "no such function", if the wrappers have run out. */
void *unknown_wrap(void *real);

#endif
