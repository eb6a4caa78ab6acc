/* A program that is linked straight to an entry point that the shim has never heard of cannot be
 * given a wrapper. If one is found, pages stop moving for good, and what overflows stays on the
 * host. */
#ifndef MEMSHIM_SHIM_HOOKS_IMPORTS_H
#define MEMSHIM_SHIM_HOOKS_IMPORTS_H

/* Looks through the libraries loaded since the last call. Call it without the lock. */
void imports_check(void);

#endif
