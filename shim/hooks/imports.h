/* Rule 10: finds the ways to the driver that go round the shim.
 *
 * A library that is loaded with RTLD_DEEPBIND binds to the driver, or to glibc's dlsym, itself. If
 * it has not yet done so, it is bound to the hooks instead, and all is well. If it has, its slots
 * are pointed at the hooks, but it may have kept the driver's addresses. The same doubt hangs over
 * a link to an entry point that the shim has never heard of, and over a preload in front that
 * finds the driver by means of its own. Then pages stop moving for good, and the user is told.
 *
 * A library that is loaded with RTLD_DEEPBIND can call the driver before memshim has examined it,
 * even from its constructor. So all pages are mapped, and none moves, from just before the library
 * is loaded until it has been examined. */
#ifndef MEMSHIM_SHIM_HOOKS_IMPORTS_H
#define MEMSHIM_SHIM_HOOKS_IMPORTS_H

#include "shim/cuda/context/thread.h"

/* Looks through the libraries loaded since the last call. Call it without the lock. */
void imports_check(void);

/* The calling thread is about to load a library with RTLD_DEEPBIND. */
void imports_expect_library(void);
/* For a call that needs pages to move. Waits up to two seconds for a library that is being loaded
 * with RTLD_DEEPBIND to be examined. */
void imports_await_library(void);

/* For work that may start moves, since a library's constructor is enough to put it to use. */
static inline void imports_check_under_pressure(void) {
    if (thread.is_under_pressure) {
        imports_check();
    }
}

#endif
