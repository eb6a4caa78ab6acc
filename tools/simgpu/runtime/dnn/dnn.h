/* The internal header of a stand-in for the parts of cuDNN 9 that PyTorch uses.
 *
 * The stand-in computes nothing. For each call it lists the memory that the arguments say is read
 * and written, and launches the driver's built-in kernel (simgpu_dnn.h), which checks that memory
 * and takes modelled time. By default the kernel's parameters hide the addresses. NVIDIA does not
 * document which kernels a call launches, so their number, their speeds and their workspace sizes
 * are assumptions. */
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

/* Defines the create and destroy calls for one descriptor type of cuDNN's legacy API. */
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

/* A tensor's shape. `type` is a CUDNN_DATA_ constant, and the strides are in elements. */
struct dnn_tensor {
    int type, rank;
    int64_t sizes[DNN_MOST_DIMENSIONS], strides[DNN_MOST_DIMENSIONS];
};

uint64_t dnn_element_bytes(int type);
/* These two return 0 for NULL. The span runs from the start of the first element to the end of the
 * last. */
uint64_t dnn_elements(const struct dnn_tensor *tensor);
uint64_t dnn_span_bytes(const struct dnn_tensor *tensor);
/* Returns whether the span is larger than the elements, so that it includes other bytes. */
bool dnn_has_gaps(const struct dnn_tensor *tensor);
bool dnn_has_channels_last(const struct dnn_tensor *tensor);

/* A tiled convolution or matmul reads its inputs several times, so inputs on the host cross PCIe
 * this often. The cuBLAS kernel assumes the same number. */
enum { DNN_INPUT_CROSSINGS = 4 };

/* Adds an operand to the kernel, unless `address` is NULL or the size is 0. struct simgpu_operand
 * explains `crossings`. */
void dnn_add(struct simgpu_dnn *kernel, const void *address, uint64_t size_bytes,
             enum simgpu_access access, unsigned crossings);
/* Adds the tensor at `address` as an input. */
void dnn_read(struct simgpu_dnn *kernel, const struct dnn_tensor *tensor, const void *address);
/* Adds the tensor at `address` as an output. `beta` is NULL, or points to cuDNN's factor for the
 * output's old values. A non-zero factor means that the kernel also reads the output. */
void dnn_write(struct simgpu_dnn *kernel, const struct dnn_tensor *tensor, const void *address,
               const void *beta);
/* Launches the kernel on the handle's stream, and returns a cuDNN status. */
int dnn_launch(const struct dnn_handle *handle, const struct simgpu_dnn *kernel);

#endif
