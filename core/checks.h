/* Assertions. They take effect only in a *checked* build (`make CHECKED=1`), which the tests use. A
 * normal build does not evaluate them, since memshim must never end a user's program. */
#ifndef MEMSHIM_CORE_CHECKS_H
#define MEMSHIM_CORE_CHECKS_H

#include "core/base.h"

#ifdef MEMSHIM_CHECKED
#define IS_CHECKED true
#else
#define IS_CHECKED false
#endif

/* Whether this thread holds memshim's global lock, which shim/process/lock.c implements. A signal
 * handler may read this variable. */
extern _Thread_local volatile bool lock_is_held __attribute__((tls_model("initial-exec")));

/* Prints the failed assertion on stderr and aborts. */
__attribute__((noreturn)) void checks_fail(const char *condition, const char *file, int line);

#define ASSERT(condition) \
    (IS_CHECKED && !(condition) ? checks_fail(#condition, __FILE__, __LINE__) : (void)0)
#define ASSERT_LOCKED() ASSERT(lock_is_held)
#define ASSERT_UNLOCKED() ASSERT(!lock_is_held)

#endif
