/* Describes a call into cuBLAS or cuDNN by the memory that the call's arguments name.
 *
 * The kernels of these libraries may hide addresses in tensor maps, so their parameters do not show
 * all that they touch. The hook on the library call therefore lists the call's operands, and runs
 * the real function inside WITHIN. The hook on kernel launches (shim/hooks/launch.c) then builds
 * the footprint (core/footprint.h) of every launch inside the call from those operands. Any other
 * pointer among a kernel's parameters is added too: its tensor is kept from moving, but not
 * fetched.
 *
 * This is safe only if the buffers that the library allocates for itself are not paged, which
 * shim/hooks/requester.c sees to. docs/architecture.md says how to add a library. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CALLS_LIBRARY_CALL_H
#define MEMSHIM_SHIM_FRAMEWORKS_CALLS_LIBRARY_CALL_H

#include "shim/frameworks/calls/libraries.h"

enum { MOST_OPERANDS = 64 };

struct operand {
    const void *address;
    uint64_t size_bytes; /* 0 if not known, which stands for the whole tensor at the address */
    struct use use;
};

struct library_call {
    uint32_t signature; /* equal for calls of the same kind, so that steps can be found */
    /* The footprint slot of the first operand; the other operands follow. Use SLOT_OF_OPERANDS only
     * for a matmul, since the profile takes that operand for a weight. */
    uint16_t first_slot;
    /* Set by the hook if the operands cover all the paged memory that the call can touch. A launch
     * is unbounded even so if its kernel's parameter layout is unknown, or with
     * MEMSHIM_OVERLAP=off. */
    bool bounded;
    size_t count;
    struct operand operands[MOST_OPERANDS];
};

/* Starts an unbounded call with no operands. The large array of operands is not cleared, since most
 * calls use few of its entries. */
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

/* Adds the call's operands to the footprint of a launch on `device`. Needs the lock. */
void library_call_add_footprint(const struct library_call *call, int device,
                                struct footprint *footprint);
/* Removes the touches, from index `first` on, that point into one of the call's operands. An
 * operand of unknown size matches only its own address. Those touches come from the kernel's
 * parameters, which may repeat the operands. Each could be read as a pointer just past the
 * preceding tensor, and would needlessly keep that tensor from moving. */
void library_call_drop_known(const struct library_call *call, struct footprint *footprint,
                             size_t first);

/* Evaluates `expression`, and attributes the launches that it makes to the call `inner`. If one
 * library calls another, the launches stay attributed to the outer call. */
#define WITHIN(inner, expression)                       \
    ({                                                  \
        const struct library_call *outer = thread.call; \
        thread.call = outer != NULL ? outer : (inner);  \
        __auto_type status = (expression);              \
        thread.call = outer;                            \
        status;                                         \
    })

#endif
