/* A call into cuBLAS or cuDNN. Their kernels may hide addresses in tensor maps, so the footprint of
 * every launch inside such a call comes from the call's arguments. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CALLS_LIBRARY_CALL_H
#define MEMSHIM_SHIM_FRAMEWORKS_CALLS_LIBRARY_CALL_H

#include "shim/frameworks/calls/libraries.h"

enum { MOST_OPERANDS = 64 };

struct operand {
    const void *address;
    uint64_t size_bytes; /* 0 if not known; it is then the whole tensor */
    struct use use;
};

struct library_call {
    uint32_t signature;
    uint16_t first_slot;
    bool bounded;
    size_t count;
    struct operand operands[MOST_OPERANDS];
};

/* It leaves the operands as they are, since most calls have few. */
static inline void library_call_start(struct library_call *call, uint32_t signature,
                                      uint16_t first_slot) {
    call->signature = signature;
    call->first_slot = first_slot;
    call->bounded = false;
    call->count = 0;
}

static inline void library_call_add(struct library_call *call, const void *address,
                                    uint64_t size_bytes, struct use use) {
    call->operands[call->count++] = (struct operand){address, size_bytes, use};
}

/* Needs the lock. */
void library_call_add_footprint(const struct library_call *call, int device,
                                struct footprint *footprint);
/* The kernel's parameters, from touch `first` on, may repeat the call's operands. Those words are
 * removed, since each could be read as the end of the preceding tensor, and would stop that
 * tensor from moving. */
void library_call_drop_known(const struct library_call *call, struct footprint *footprint,
                             size_t first);

/* Evaluates `expression`, with the launches inside it belonging to `inner`. One library may call
 * another, and then the outer call stands. */
#define WITHIN(inner, expression)                       \
    ({                                                  \
        const struct library_call *outer = thread.call; \
        thread.call = outer != NULL ? outer : (inner);  \
        __auto_type status = (expression);              \
        thread.call = outer;                            \
        status;                                         \
    })

#endif
