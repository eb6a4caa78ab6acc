/* What the hooks on cuDNN share: the backend API (cudnn.c), batch norm (batch_norm.c) and recurrent
 * networks (rnn.c). Each hook that launches kernels lists the call's tensors in a struct
 * library_call, so that those kernels have a known footprint and other pages can move while they
 * run. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_CUDNN_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_CUDNN_H

#include "shim/frameworks/calls/library_call.h"
#include "shim/frameworks/cudnn/api.h"

#define CALL_REAL(symbol, ...)                                           \
    ({                                                                   \
        __typeof__(&(symbol)) real = REAL_IN("libcudnn", symbol);        \
        real != NULL ? real(__VA_ARGS__) : CUDNN_STATUS_NOT_INITIALIZED; \
    })

/* The values of library_call.signature, which distinguish kinds of call when steps are matched. */
enum cudnn_signature {
    SIGNATURE_OF_EXECUTION = 0x6f00,
    SIGNATURE_OF_NORM_INFERENCE,
    SIGNATURE_OF_NORM_FORWARD,
    SIGNATURE_OF_NORM_BACKWARD,
    SIGNATURE_OF_RNN_FORWARD,
    SIGNATURE_OF_RNN_BACKWARD_DATA,
    SIGNATURE_OF_RNN_BACKWARD_WEIGHTS,
};

/* The first footprint slot (core/footprint.h) of a cuDNN call's operands. These slots lie below a
 * matmul's, because the profile takes the operand in SLOT_OF_OPERANDS to be a weight. */
enum { SLOT_OF_TENSORS = SLOT_OF_OPERANDS - MOST_OPERANDS };

/* Starts a bounded call whose operands are the whole tensors that the listed pointers point into. A
 * pointer may be NULL. */
#define CUDNN_CALL_ON(call, signature, ...)                          \
    cudnn_call_start(call, signature, (const void *[]){__VA_ARGS__}, \
                     sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *))

static inline void cudnn_call_start(struct library_call *call, enum cudnn_signature signature,
                                    const void *const *tensors, size_t count) {
    library_call_start(call, signature, SLOT_OF_TENSORS);
    call->bounded = true;
    for (size_t i = 0; i < count; i++) {
        library_call_add(call, tensors[i], 0, USES);
    }
}

/* Adds a workspace or a reserve space as an operand. If the size is 0, the pointer may be anything
 * and is ignored. */
static inline void cudnn_call_add_space(struct library_call *call, const void *address,
                                        size_t size_bytes) {
    library_call_add(call, size_bytes > 0 ? address : NULL, size_bytes, USES);
}

#endif
