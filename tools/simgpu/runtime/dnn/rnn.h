/* The descriptors of cuDNN's API for recurrent networks, and the buffer sizes that follow from
 * them. rnn_descriptors.c fills the descriptors, and rnn.c launches the passes. */
#ifndef SIMGPU_DNN_RNN_H
#define SIMGPU_DNN_RNN_H

#include "dnn.h"

struct dnn_dropout {
    float share; /* the dropout probability */
    /* The generator's state in device memory. In training with dropout, the forward pass updates
     * the state, though the state is not one of that call's arguments. */
    void *states;
    size_t states_bytes;
    unsigned long long seed;
};

struct dnn_rnn {
    int algorithm, cell, biases, direction, input_mode, type, precision, math;
    int32_t input_width, hidden_width, output_width, layers;
    struct dnn_dropout *dropout;
    uint32_t flags;
};

/* A batch of sequences. `steps` is the longest length, and `width` is the elements in one
 * vector. */
struct dnn_sequences {
    int type, steps, width;
    /* In the whole batch, including padding unless the layout is packed. */
    uint64_t vectors;
};

struct rnn_sizes {
    uint64_t weights_bytes, workspace_bytes, reserve_bytes;
    double flops; /* of each pass: forward, backward-data and backward-weights */
};

/* Returns the network's buffer sizes and FLOPs for a batch with this many input vectors. */
struct rnn_sizes rnn_sizes(const struct dnn_rnn *rnn, uint64_t vectors);

#endif
