/* The descriptor and size calls for cuDNN's recurrent networks, and the layout of the weights.
 *
 * The weight space has one block for each layer and direction. A block holds the matrices for the
 * input, the matrices for the hidden state, the projection if there is one, and then a bias for
 * each gate's matrix. python/simgpu_compute/cudnn_rnn.py depends on this layout. */
#include "rnn.h"

#include <sys/param.h>

enum { STATES_BYTES = 768 * 1024, SPACE_ALIGNMENT = 256 };

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters): the signatures are cuDNN's. */

DNN_DESCRIPTOR(Dropout, struct dnn_dropout)
DNN_DESCRIPTOR(RNN, struct dnn_rnn)
DNN_DESCRIPTOR(RNNData, struct dnn_sequences)

EXPORTED int cudnnDropoutGetStatesSize(void *handle, size_t *size_bytes) {
    DNN_REQUIRE(size_bytes != NULL);
    *size_bytes = STATES_BYTES;
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnRestoreDropoutDescriptor(struct dnn_dropout *dropout, const void *handle,
                                           float share, void *states, size_t states_bytes,
                                           unsigned long long seed) {
    DNN_REQUIRE(dropout != NULL && (states == NULL || states_bytes >= STATES_BYTES));
    *dropout = (struct dnn_dropout){share, states, STATES_BYTES, seed};
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnSetDropoutDescriptor(struct dnn_dropout *dropout, const struct dnn_handle *handle,
                                       float share, void *states, size_t states_bytes,
                                       unsigned long long seed) {
    DNN_TRY(cudnnRestoreDropoutDescriptor(dropout, handle, share, states, states_bytes, seed));
    struct simgpu_dnn seeding = {0};
    dnn_add(&seeding, states, STATES_BYTES, SIMGPU_REPLACES, 1);
    return states != NULL ? dnn_launch(handle, &seeding) : CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnGetDropoutDescriptor(const struct dnn_dropout *dropout, void *handle,
                                       float *share, void **states, unsigned long long *seed) {
    DNN_REQUIRE(dropout != NULL && handle != NULL && share != NULL && states != NULL &&
                seed != NULL);
    *share = dropout->share;
    *states = dropout->states;
    *seed = dropout->seed;
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnSetRNNDescriptor_v8(struct dnn_rnn *rnn, int algorithm, int cell, int biases,
                                      int direction, int input_mode, int type, int precision,
                                      int math, int32_t input_width, int32_t hidden_width,
                                      int32_t output_width, int32_t layers,
                                      struct dnn_dropout *dropout, uint32_t flags) {
    DNN_REQUIRE(rnn != NULL && input_width > 0 && output_width > 0 &&
                output_width <= hidden_width && layers > 0);
    if (biases != CUDNN_RNN_DOUBLE_BIAS || input_mode != CUDNN_LINEAR_INPUT) {
        return CUDNN_STATUS_NOT_SUPPORTED;
    }
    *rnn = (struct dnn_rnn){algorithm,    cell,      biases,  direction,   input_mode,
                            type,         precision, math,    input_width, hidden_width,
                            output_width, layers,    dropout, flags};
    return CUDNN_STATUS_SUCCESS;
}

#define GIVE(field)            \
    if ((field) != NULL) {     \
        *(field) = rnn->field; \
    }

EXPORTED int cudnnGetRNNDescriptor_v8(const struct dnn_rnn *rnn, int *algorithm, int *cell,
                                      int *biases, int *direction, int *input_mode, int *type,
                                      int *precision, int *math, int32_t *input_width,
                                      int32_t *hidden_width, int32_t *output_width, int32_t *layers,
                                      struct dnn_dropout **dropout, uint32_t *flags) {
    DNN_REQUIRE(rnn != NULL);
    GIVE(algorithm);
    GIVE(cell);
    GIVE(biases);
    GIVE(direction);
    GIVE(input_mode);
    GIVE(type);
    GIVE(precision);
    GIVE(math);
    GIVE(input_width);
    GIVE(hidden_width);
    GIVE(output_width);
    GIVE(layers);
    GIVE(dropout);
    GIVE(flags);
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnSetRNNDataDescriptor(struct dnn_sequences *sequences, int type, int layout,
                                       int steps, int batch, int width, const int *lengths,
                                       void *padding) {
    DNN_REQUIRE(sequences != NULL && steps > 0 && batch > 0 && width > 0 && lengths != NULL);
    *sequences = (struct dnn_sequences){type, steps, width, .vectors = 0};
    for (int i = 0; i < batch; i++) {
        bool is_packed = layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
        sequences->vectors += (uint64_t)(is_packed ? lengths[i] : steps);
    }
    return CUDNN_STATUS_SUCCESS;
}

static int64_t gates_of(const struct dnn_rnn *rnn) {
    return rnn->cell == CUDNN_LSTM ? 4 : rnn->cell == CUDNN_GRU ? 3 : 1;
}

static int64_t directions_of(const struct dnn_rnn *rnn) {
    return rnn->direction == CUDNN_BIDIRECTIONAL ? 2 : 1;
}

/* Gets the shape of a block's matrix, where `number` is cuDNN's linLayerID. Returns false if the
 * block has no such matrix. */
static bool find_matrix(const struct dnn_rnn *rnn, int64_t block, int64_t number, int64_t *rows,
                        int64_t *columns) {
    int64_t gates = gates_of(rnn);
    int64_t input_width =
        block < directions_of(rnn) ? rnn->input_width : directions_of(rnn) * rnn->output_width;
    bool is_projection = number == 2 * gates && rnn->output_width < rnn->hidden_width;
    *rows = is_projection ? rnn->output_width : rnn->hidden_width;
    *columns = is_projection ? rnn->hidden_width : number < gates ? input_width : rnn->output_width;
    return number < 2 * gates || is_projection;
}

/* Returns the total elements of the block's matrices that come before matrix `number`. */
static int64_t matrices_before(const struct dnn_rnn *rnn, int64_t block, int64_t number) {
    int64_t elements = 0;
    int64_t rows = 0;
    int64_t columns = 0;
    for (int64_t i = 0; i < number && find_matrix(rnn, block, i, &rows, &columns); i++) {
        elements += rows * columns;
    }
    return elements;
}

static int64_t blocks_before(const struct dnn_rnn *rnn, int64_t block) {
    int64_t elements = 0;
    for (int64_t i = 0; i < block; i++) {
        elements += matrices_before(rnn, i, INT64_MAX) + 2 * gates_of(rnn) * rnn->hidden_width;
    }
    return elements;
}

/* The workspace holds the gates of one layer. The reserve space holds a header, the input, and
 * every layer's gates and states. */
struct rnn_sizes rnn_sizes(const struct dnn_rnn *rnn, uint64_t vectors) {
    uint64_t element_bytes = dnn_element_bytes(rnn->type);
    uint64_t weights = (uint64_t)blocks_before(rnn, rnn->layers * directions_of(rnn));
    uint64_t state_bytes =
        vectors * (uint64_t)(directions_of(rnn) * rnn->hidden_width) * element_bytes;
    uint64_t kept_bytes = vectors * (uint64_t)rnn->input_width * element_bytes +
                          state_bytes * (uint64_t)((gates_of(rnn) + 1) * rnn->layers);
    return (struct rnn_sizes){
        .weights_bytes = weights * element_bytes,
        .workspace_bytes = roundup(state_bytes * (uint64_t)gates_of(rnn), SPACE_ALIGNMENT),
        .reserve_bytes = SPACE_ALIGNMENT + roundup(kept_bytes, SPACE_ALIGNMENT),
        .flops = 2 * (double)vectors * (double)weights,
    };
}

EXPORTED int cudnnGetRNNWeightSpaceSize(void *handle, const struct dnn_rnn *rnn,
                                        size_t *size_bytes) {
    DNN_REQUIRE(rnn != NULL && size_bytes != NULL);
    *size_bytes = rnn_sizes(rnn, 0).weights_bytes;
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnGetRNNTempSpaceSizes(void *handle, const struct dnn_rnn *rnn, int mode,
                                       const struct dnn_sequences *input, size_t *workspace_bytes,
                                       size_t *reserve_bytes) {
    DNN_REQUIRE(rnn != NULL && input != NULL);
    struct rnn_sizes sizes = rnn_sizes(rnn, input->vectors);
    if (workspace_bytes != NULL) {
        *workspace_bytes = sizes.workspace_bytes;
    }
    if (reserve_bytes != NULL) {
        *reserve_bytes = mode == CUDNN_FWD_MODE_TRAINING ? sizes.reserve_bytes : 0;
    }
    return CUDNN_STATUS_SUCCESS;
}

/* Reports one matrix or bias. A parameter that does not exist gets a NULL address and rank 0. */
static void give_parameter(const struct dnn_rnn *rnn, bool exists, const char *weights,
                           int64_t offset, int64_t rows, int64_t columns, struct dnn_tensor *shape,
                           const void **address) {
    if (shape != NULL) {
        *shape = (struct dnn_tensor){
            rnn->type, exists ? 3 : 0, {1, rows, columns}, {rows * columns, columns, 1}};
    }
    if (address != NULL) {
        *address = exists ? weights + (uint64_t)offset * dnn_element_bytes(rnn->type) : NULL;
    }
}

EXPORTED int cudnnGetRNNWeightParams(void *handle, const struct dnn_rnn *rnn, int32_t block,
                                     size_t weights_bytes, const void *weights, int32_t number,
                                     struct dnn_tensor *matrix_shape, const void **matrix,
                                     struct dnn_tensor *bias_shape, const void **bias) {
    DNN_REQUIRE(rnn != NULL && block >= 0 && block < rnn->layers * directions_of(rnn) &&
                number >= 0 && weights_bytes >= rnn_sizes(rnn, 0).weights_bytes);
    int64_t start = blocks_before(rnn, block);
    int64_t rows = 0;
    int64_t columns = 0;
    bool exists = find_matrix(rnn, block, number, &rows, &columns);
    give_parameter(rnn, exists, weights, start + matrices_before(rnn, block, number), rows, columns,
                   matrix_shape, matrix);
    give_parameter(rnn, number < 2 * gates_of(rnn), weights,
                   start + matrices_before(rnn, block, INT64_MAX) + number * rows, rows, 1,
                   bias_shape, bias);
    return CUDNN_STATUS_SUCCESS;
}

/* NOLINTEND(misc-unused-parameters) */
