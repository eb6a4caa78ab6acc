/* The shapes of tensors, and the tensor descriptors of the older API. */
#include "dnn.h"

DNN_DESCRIPTOR(Tensor, struct dnn_tensor)

uint64_t dnn_element_bytes(int type) {
    switch (type) {
    case CUDNN_DATA_DOUBLE:
    case CUDNN_DATA_INT64:
        return 8;
    case CUDNN_DATA_FLOAT:
    case CUDNN_DATA_INT32:
        return 4;
    case CUDNN_DATA_HALF:
    case CUDNN_DATA_BFLOAT16:
        return 2;
    default:
        return 1;
    }
}

uint64_t dnn_elements(const struct dnn_tensor *tensor) {
    uint64_t elements = tensor != NULL && tensor->rank > 0;
    for (int i = 0; elements > 0 && i < tensor->rank; i++) {
        elements *= (uint64_t)tensor->sizes[i];
    }
    return elements;
}

uint64_t dnn_span_bytes(const struct dnn_tensor *tensor) {
    if (dnn_elements(tensor) == 0) {
        return 0;
    }
    int64_t last = 0;
    for (int i = 0; i < tensor->rank; i++) {
        last += (tensor->sizes[i] - 1) * tensor->strides[i];
    }
    return (uint64_t)(last + 1) * dnn_element_bytes(tensor->type);
}

bool dnn_has_gaps(const struct dnn_tensor *tensor) {
    return dnn_span_bytes(tensor) > dnn_elements(tensor) * dnn_element_bytes(tensor->type);
}

bool dnn_has_channels_last(const struct dnn_tensor *tensor) {
    return tensor->strides[1] == 1 || tensor->sizes[1] == 1;
}

EXPORTED int cudnnSetTensorNdDescriptor(struct dnn_tensor *tensor, int type, int rank,
                                        const int *sizes, const int *strides) {
    DNN_REQUIRE(tensor != NULL && rank >= 1 && rank <= DNN_MOST_DIMENSIONS && sizes != NULL &&
                strides != NULL);
    struct dnn_tensor set = {.type = type, .rank = rank};
    for (int i = 0; i < rank; i++) {
        DNN_REQUIRE(sizes[i] > 0 && strides[i] > 0);
        set.sizes[i] = sizes[i];
        set.strides[i] = strides[i];
    }
    *tensor = set;
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnGetTensorNdDescriptor(const struct dnn_tensor *tensor, int most, int *type,
                                        int *rank, int *sizes, int *strides) {
    DNN_REQUIRE(tensor != NULL && type != NULL && rank != NULL && sizes != NULL && strides != NULL);
    *type = tensor->type;
    *rank = tensor->rank;
    for (int i = 0; i < tensor->rank && i < most; i++) {
        sizes[i] = (int)tensor->sizes[i];
        strides[i] = (int)tensor->strides[i];
    }
    return CUDNN_STATUS_SUCCESS;
}
