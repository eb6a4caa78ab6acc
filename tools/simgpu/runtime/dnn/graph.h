/* Summarises a cuDNN operation graph as its FLOPs and the tensors in device memory that it reads
 * and writes, which is all that engines.c needs. Convolutions, matmuls and attention are supported,
 * along with the operations that are fused into them. */
#ifndef SIMGPU_DNN_GRAPH_H
#define SIMGPU_DNN_GRAPH_H

#include "descriptor.h"

struct graph_operand {
    int64_t id; /* the tensor's unique id, by which a variant pack gives its address */
    struct dnn_tensor tensor;
    bool is_output;
    bool is_ragged; /* a table in device memory says where its rows are */
};

struct graph {
    bool is_understood;                          /* the stand-in supports the graph */
    unsigned operations, convolutions, products; /* counts; `products` are matmuls */
    double flops;
    /* The fraction of attention's scores that a causal mask leaves. */
    double unmasked_share;
    /* The next three fields describe the convolution, if there is one. The "image" is the
     * convolution's input, or the gradient of that input. */
    int64_t image_id;
    /* The image's size after im2col, which makes a column for each output pixel. */
    uint64_t unfolded_bytes;
    bool accumulates; /* beta is not 0, so the output is also read */
    size_t count;     /* of operands */
    struct graph_operand operands[SIMGPU_DNN_OPERANDS];
};

/* Fills `graph` from an operation graph descriptor, which may be NULL. */
void graph_read(struct graph *graph, const struct descriptor *descriptor);

/* Attention is recognised by its number of matmuls: two in the forward pass, and five in the
 * backward pass. */
static inline bool graph_is_attention(const struct graph *graph) {
    return graph->products >= 2;
}

static inline bool graph_is_attention_backward(const struct graph *graph) {
    return graph->products >= 5;
}

#endif
