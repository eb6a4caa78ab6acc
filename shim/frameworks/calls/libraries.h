/* Finds the real function behind a hook on cuBLAS, cuDNN or NCCL. A process may hold several major
 * versions of such a library, so each call must go to the version that its caller would have
 * reached without memshim. Each loaded library that needs to be distinguished in this way is given
 * a small number, its *scope*. A hook begins with ENTER_LIBRARY, which chooses the scope from the
 * caller's address, and then calls the function that REAL_IN finds in that scope.
 *
 * A `library` argument is a file name without its ending, such as "libcublas". The name also
 * matches a renamed copy such as libcublas-1a2b3c4d.so.12, which Python packages often have. Call
 * these functions without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CALLS_LIBRARIES_H
#define MEMSHIM_SHIM_FRAMEWORKS_CALLS_LIBRARIES_H

#include "shim/cuda/context/thread.h"

/* NO_SCOPE is the default. It stands for the next definition after memshim's (RTLD_NEXT) or, if
 * there is none, for the definition in the first loaded library of the given name. */
enum { NO_SCOPE = 0, MOST_SCOPES = 16 };

/* A direct-mapped cache of one small answer for each place that calls a hook, since asking the
 * loader is slow. An entry is the caller's address * MOST_SCOPES + the answer. */
struct memo {
    uint64_t entries[32];
};

#define WITH_MEMO(function, ...)                                   \
    ({                                                             \
        static struct memo memo;                                   \
        function(&memo, __VA_ARGS__, __builtin_return_address(0)); \
    })
/* Every hook begins with this, which sets the thread's scope for REAL_IN until the hook returns. */
#define ENTER_LIBRARY(library)                                                     \
    __attribute__((cleanup(libraries_leave), unused)) const unsigned outer_scope = \
        WITH_MEMO(libraries_enter, library, __func__)
/* Whether the hook's caller is `library`, or one of its parts, such as libcudnn_cnn. */
#define IS_CALLED_BY(library) WITH_MEMO(libraries_hold_code, library)

/* The real `symbol` in the thread's current scope, or NULL if the library does not define it. */
#define REAL_IN(library, symbol)                                         \
    ({                                                                   \
        static void *cached[MOST_SCOPES];                                \
        (__typeof__(&(symbol)))libraries_find(cached, library, #symbol); \
    })

/* Sets the thread's scope for a call of `symbol` from `caller`. Returns the previous scope, which
 * libraries_leave restores: hooks can nest, because a library's own calls may reach hooks too. */
unsigned libraries_enter(struct memo *memo, const char *library, const char *symbol,
                         const void *caller);

static inline void libraries_leave(const unsigned *outer_scope) {
    thread.scope = *outer_scope;
}

/* Implements REAL_IN. `cached` holds the function for each scope in which it has been found. */
void *libraries_find(void *cached[MOST_SCOPES], const char *library, const char *symbol);
/* Returns the function that a hook would find in NO_SCOPE, or NULL. */
void *libraries_find_by_name(const char *library, const char *symbol);
/* Returns the scope of the library that contains `function`, and assigns a scope if the library has
 * none. Returns NO_SCOPE if all scopes are taken or the library cannot be found. */
unsigned libraries_scope_of(const void *function);
/* Implements IS_CALLED_BY: returns whether `code` lies in `library` or in one of its parts. */
bool libraries_hold_code(struct memo *memo, const char *library, const void *code);

#endif
