/* A stand-in for cuDNN 9, as far as PyTorch uses it.
 *
 * Its kernels are only timed. Each one reads and writes what the call's arguments say, and shows no
 * address in its parameters. NVIDIA does not say which kernels a call launches, so their number,
 * their rates and the sizes of their workspaces are assumptions. */
#ifndef SIMGPU_RUNTIME_DNN_H
#define SIMGPU_RUNTIME_DNN_H

#include "../runtime.h"
#include "api.h"
#include "simgpu_dnn.h"

#include <stdlib.h>
#include <string.h>

#define DNN_COUNT(array) (sizeof(array) / sizeof *(array))

#define DNN_REQUIRE(condition)             \
    do {                                   \
        if (!(condition)) {                \
            return CUDNN_STATUS_BAD_PARAM; \
        }                                  \
    } while (0)

#define DNN_TRY(call)                        \
    do {                                     \
        int tried = (call);                  \
        if (tried != CUDNN_STATUS_SUCCESS) { \
            return tried;                    \
        }                                    \
    } while (0)

/* Defines the two calls that make and destroy a descriptor of the older API. */
#define DNN_DESCRIPTOR(Name, type)                                                       \
    EXPORTED int cudnnCreate##Name##Descriptor(type **descriptor) {                      \
        DNN_REQUIRE(descriptor != NULL);                                                 \
        *descriptor = calloc(1, sizeof **descriptor);                                    \
        return *descriptor != NULL ? CUDNN_STATUS_SUCCESS                                \
                                   : CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED; \
    }                                                                                    \
    EXPORTED int cudnnDestroy##Name##Descriptor(type *descriptor) {                      \
        free(descriptor);                                                                \
        return CUDNN_STATUS_SUCCESS;                                                     \
    }

struct dnn_handle {
    cudaStream_t stream;
};

enum { DNN_MOST_DIMENSIONS = 8 };

struct dnn_tensor {
    int type, rank;
    int64_t sizes[DNN_MOST_DIMENSIONS], strides[DNN_MOST_DIMENSIONS];
};

uint64_t dnn_element_bytes(int type);
/* These take NULL, and then give 0. The span runs from the first element to the last one's end. */
uint64_t dnn_elements(const struct dnn_tensor *tensor);
uint64_t dnn_span_bytes(const struct dnn_tensor *tensor);
bool dnn_has_gaps(const struct dnn_tensor *tensor);
bool dnn_has_channels_last(const struct dnn_tensor *tensor);

/* A tiled product reads its inputs several times, as the matmul's does. */
enum { DNN_INPUT_CROSSINGS = 4 };

/* An operand that is NULL or empty is left out. */
void dnn_add(struct simgpu_dnn *kernel, const void *address, uint64_t size_bytes,
             enum simgpu_access access, unsigned crossings);
void dnn_read(struct simgpu_dnn *kernel, const struct dnn_tensor *tensor, const void *address);
/* `beta` is NULL, or points to the factor by which the call keeps the tensor's old values. */
void dnn_write(struct simgpu_dnn *kernel, const struct dnn_tensor *tensor, const void *address,
               const void *beta);
int dnn_launch(const struct dnn_handle *handle, const struct simgpu_dnn *kernel);

#endif
