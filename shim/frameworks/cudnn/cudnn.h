/* What the hooks on cuDNN share. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_CUDNN_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_CUDNN_H

#include "shim/frameworks/calls/library_call.h"
#include "shim/frameworks/cudnn/api.h"

#define CALL_REAL(symbol, ...)                                           \
    ({                                                                   \
        __typeof__(&(symbol)) real = REAL_IN("libcudnn", symbol);        \
        real != NULL ? real(__VA_ARGS__) : CUDNN_STATUS_NOT_INITIALIZED; \
    })

enum cudnn_signature {
    SIGNATURE_OF_EXECUTION = 0x6f00,
    SIGNATURE_OF_NORM_INFERENCE,
    SIGNATURE_OF_NORM_FORWARD,
    SIGNATURE_OF_NORM_BACKWARD,
    SIGNATURE_OF_RNN_FORWARD,
    SIGNATURE_OF_RNN_BACKWARD_DATA,
    SIGNATURE_OF_RNN_BACKWARD_WEIGHTS,
};

/* These come before a matmul's slots, whose first is taken for a weight. */
enum { SLOT_OF_TENSORS = SLOT_OF_OPERANDS - MOST_OPERANDS };

/* Starts a call that touches nothing but the whole tensors behind the pointers, which may be NULL.
 */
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

/* A workspace or a reserve. The pointer to an empty one may be anything. */
static inline void cudnn_call_add_space(struct library_call *call, const void *address,
                                        size_t size_bytes) {
    library_call_add(call, size_bytes > 0 ? address : NULL, size_bytes, USES);
}

#endif
