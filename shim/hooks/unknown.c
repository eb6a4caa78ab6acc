/* A wrapper does not know its target's signature, so it passes on 32 integer and 8 floating-point
 * arguments, which is more than any call of the driver, cuBLAS or cuDNN takes. On both supported
 * ABIs the target ignores the surplus arguments. */
#include "shim/hooks/unknown.h"
#include "shim/cuda/submit/submission.h"
#include "shim/frameworks/calls/libraries.h"

#define EIGHT(X, type, group)                                                                      \
    X(type, group##0), X(type, group##1), X(type, group##2), X(type, group##3), X(type, group##4), \
        X(type, group##5), X(type, group##6), X(type, group##7)
#define ALL(X) \
    EIGHT(X, long, a), EIGHT(X, long, b), EIGHT(X, long, c), EIGHT(X, long, e), EIGHT(X, double, d)
#define DECLARE(type, name) type name
#define PASS(type, name) name

#define SIXTEEN(X, high) \
    X(high##0)           \
    X(high##1)           \
    X(high##2)           \
    X(high##3)           \
    X(high##4)           \
    X(high##5)           \
    X(high##6)           \
    X(high##7)           \
    X(high##8) X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) X(high##e) X(high##f)
#define EVERY_WRAPPER(X) \
    SIXTEEN(X, 0x0)      \
    SIXTEEN(X, 0x1)      \
    SIXTEEN(X, 0x2)      \
    SIXTEEN(X, 0x3)      \
    SIXTEEN(X, 0x4)      \
    SIXTEEN(X, 0x5)      \
    SIXTEEN(X, 0x6)      \
    SIXTEEN(X, 0x7)      \
    SIXTEEN(X, 0x8)      \
    SIXTEEN(X, 0x9)      \
    SIXTEEN(X, 0xa) SIXTEEN(X, 0xb) SIXTEEN(X, 0xc) SIXTEEN(X, 0xd) SIXTEEN(X, 0xe) SIXTEEN(X, 0xf)

typedef CUresult any_call(ALL(DECLARE));

/* The target of each wrapper, packed as address * MOST_SCOPES + scope, or 0 if the wrapper is
 * free. */
static uint64_t targets[256];

__attribute__((noinline)) static CUresult call_target(ALL(DECLARE), size_t number) {
    uint64_t entry = __atomic_load_n(&targets[number], __ATOMIC_ACQUIRE);
    any_call *target = (any_call *)(entry / MOST_SCOPES);
    if (entry % MOST_SCOPES == NO_SCOPE) {
        return SUBMIT_UNBOUNDED(NULL, "an unknown entry point", target(ALL(PASS)));
    }
    thread.given_scope = entry % MOST_SCOPES;
    return target(ALL(PASS));
}

#define DEFINE_WRAPPER(number)                       \
    static CUresult wrapper_##number(ALL(DECLARE)) { \
        return call_target(ALL(PASS), number);       \
    }
#define LIST_WRAPPER(number) wrapper_##number,

EVERY_WRAPPER(DEFINE_WRAPPER)

static void *wrap(const void *function, unsigned scope) {
    uint64_t entry = (uint64_t)function * MOST_SCOPES + scope;
    static any_call *const wrappers[COUNT(targets)] = {EVERY_WRAPPER(LIST_WRAPPER)};
    for (size_t i = 0; i < COUNT(targets); i++) {
        uint64_t held = 0;
        if (__atomic_compare_exchange_n(&targets[i], &held, entry, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE) ||
            held == entry) {
            return wrappers[i];
        }
    }
    return NULL;
}

void *unknown_wrap(void *real) {
    return wrap(real, NO_SCOPE);
}

void *unknown_wrap_in_scope(void *hook, unsigned scope) {
    return scope != NO_SCOPE ? wrap(hook, scope) : NULL;
}
