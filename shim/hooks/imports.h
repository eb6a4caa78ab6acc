/* Finds libraries that can call the driver without going through memshim's hooks (safety rule 10,
 * docs/architecture.md). memshim cannot keep pages from moving under work that it does not see.
 *
 * The hooks call imports_check, which examines the imports (GOT slots) of newly loaded libraries. A
 * library that is loaded with RTLD_DEEPBIND binds directly to the driver, or to glibc's dlsym. If
 * such a slot is lazy and not yet bound, memshim binds the slot to the hook, and paging goes on. In
 * the following cases, pages stop moving permanently and the user is warned:
 * - The slot is already bound. memshim redirects the slot to the hook, but the library may have
 *   kept addresses of the driver's functions.
 * - A library links to a driver entry point that memshim does not know.
 * - A library that is preloaded before memshim finds the driver by some means other than dlsym.
 *
 * A library that is loaded with RTLD_DEEPBIND can call the driver before memshim has examined it,
 * even from its constructor. So all pages are mapped, and none moves, from just before the library
 * is loaded until it has been examined. */
#ifndef MEMSHIM_SHIM_HOOKS_IMPORTS_H
#define MEMSHIM_SHIM_HOOKS_IMPORTS_H

#include "shim/cuda/context/thread.h"

/* Examines the libraries that were loaded since the last call. It also reports their NCCL imports
 * (groups_note_symbol), and intercepts an import of PyTorch's allocator (torch_cache_intercept).
 * Call it without the lock. */
void imports_check(void);

/* Suspends moves, because the calling thread is about to load a library with RTLD_DEEPBIND.
 * imports_check resumes moves once it has examined the library. */
void imports_expect_library(void);
/* Waits up to two seconds until a library that is being loaded with RTLD_DEEPBIND has been
 * examined. Call it, without the lock, before an operation that needs pages to move. */
void imports_await_library(void);

/* Calls imports_check if the pager was under pressure at this thread's latest work, or if the
 * thread has since begun to load a library with RTLD_DEEPBIND. Call it before submitting work that
 * may start moves: a new library can begin to use the GPU from its constructor, with no dlsym call
 * that would have triggered the check. */
static inline void imports_check_under_pressure(void) {
    if (thread.is_under_pressure) {
        imports_check();
    }
}

#endif
