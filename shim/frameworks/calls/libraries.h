/* Finds the real function behind a hook on cuBLAS, cuDNN or NCCL. A process may hold several major
 * versions of such a library, so each call goes to the one that its caller would have reached
 * without memshim. Each library that a call has led to is given a number, its *scope*.
 *
 * A library's name is given without its ending, such as "libcublas". Python packages often rename
 * one, as in libcublas-1a2b3c4d.so.12. Call these without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CALLS_LIBRARIES_H
#define MEMSHIM_SHIM_FRAMEWORKS_CALLS_LIBRARIES_H

#include "shim/cuda/context/thread.h"

/* In NO_SCOPE, a function is the one that follows the shim's, or else the first library's. */
enum { NO_SCOPE = 0, MOST_SCOPES = 16 };

/* Remembers an answer for each place that calls a hook, since asking the loader is slow. An entry
 * is the caller's address, shifted to make room for the answer. */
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
/* Whether the hook was called by that library, or by one of its parts, such as libcudnn_cnn. */
#define IS_CALLED_BY(library) WITH_MEMO(libraries_hold_code, library)

/* May be NULL. */
#define REAL_IN(library, symbol)                                         \
    ({                                                                   \
        static void *cached[MOST_SCOPES];                                \
        (__typeof__(&(symbol)))libraries_find(cached, library, #symbol); \
    })

/* Returns the scope that the thread had. A library's own calls may come through hooks too. */
unsigned libraries_enter(struct memo *memo, const char *library, const char *symbol,
                         const void *caller);

static inline void libraries_leave(const unsigned *outer_scope) {
    thread.scope = *outer_scope;
}

void *libraries_find(void *cached[MOST_SCOPES], const char *library, const char *symbol);
/* What a hook would find in NO_SCOPE. */
void *libraries_find_by_name(const char *library, const char *symbol);
/* The scope of the library that holds the function. NO_SCOPE if they have run out. */
unsigned libraries_scope_of(const void *function);
bool libraries_hold_code(struct memo *memo, const char *library, const void *code);

#endif
