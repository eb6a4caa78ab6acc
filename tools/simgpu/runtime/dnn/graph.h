/* What an operation graph amounts to: its FLOPs, and the tensors in device memory that it reads and
 * writes. Convolutions, matmuls and attention are understood, with whatever is fused into them. */
#ifndef SIMGPU_DNN_GRAPH_H
#define SIMGPU_DNN_GRAPH_H

#include "descriptor.h"

struct graph_operand {
    int64_t id;
    struct dnn_tensor tensor;
    bool is_output;
    bool is_ragged; /* a table in device memory says where its rows are */
};

struct graph {
    bool is_understood;
    unsigned operations, convolutions, products;
    double flops;
    double unmasked_share; /* of attention's scores */
    /* Of the convolution, if there is one. The image is its input, or that input's gradient. */
    int64_t image_id;
    uint64_t unfolded_bytes; /* of the image, as a matrix with a column for each output pixel */
    bool accumulates;
    size_t count;
    struct graph_operand operands[SIMGPU_DNN_OPERANDS];
};

void graph_read(struct graph *graph, const struct descriptor *descriptor);

/* Attention is two products forward, and five backward. */
static inline bool graph_is_attention(const struct graph *graph) {
    return graph->products >= 2;
}

static inline bool graph_is_attention_backward(const struct graph *graph) {
    return graph->products >= 5;
}

#endif
