/* The descriptors of the older calls for recurrent networks, and the sizes that follow from them.
 */
#ifndef SIMGPU_DNN_RNN_H
#define SIMGPU_DNN_RNN_H

#include "dnn.h"

struct dnn_dropout {
    float share;
    void *states; /* in device memory, and named by no argument of the calls that use it */
    size_t states_bytes;
    unsigned long long seed;
};

struct dnn_rnn {
    int algorithm, cell, biases, direction, input_mode, type, precision, math;
    int32_t input_width, hidden_width, output_width, layers;
    struct dnn_dropout *dropout;
    uint32_t flags;
};

struct dnn_sequences {
    int type, steps, width;
    uint64_t vectors; /* with the padding, unless they are packed */
};

struct rnn_sizes {
    uint64_t weights_bytes, workspace_bytes, reserve_bytes;
    double flops; /* of each of the three passes */
};

struct rnn_sizes rnn_sizes(const struct dnn_rnn *rnn, uint64_t vectors);

#endif
