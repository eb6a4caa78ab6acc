/* The forward, backward-data and backward-weights passes of cuDNN's recurrent networks. The first
 * two launch one kernel for each time step, and each kernel reads all of the weights. The other
 * operands are all attached to the last of those kernels. */
#include "rnn.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters): the signatures are cuDNN's. */

static void add_sequences(struct simgpu_dnn *kernel, const struct dnn_sequences *sequences,
                          const void *address, enum simgpu_access access) {
    uint64_t vector_bytes = (uint64_t)sequences->width * dnn_element_bytes(sequences->type);
    dnn_add(kernel, address, sequences->vectors * vector_bytes, access, 1);
}

static int run_steps(const struct dnn_handle *handle, const struct dnn_rnn *rnn,
                     const struct dnn_sequences *input, const void *weights,
                     struct simgpu_dnn *last) {
    struct rnn_sizes sizes = rnn_sizes(rnn, input->vectors);
    struct simgpu_dnn step = {.flops = sizes.flops / input->steps};
    dnn_add(&step, weights, sizes.weights_bytes, SIMGPU_READS, 1);
    for (int i = 1; i < input->steps; i++) {
        DNN_TRY(dnn_launch(handle, &step));
    }
    last->flops = step.flops;
    dnn_add(last, weights, sizes.weights_bytes, SIMGPU_READS, 1);
    return dnn_launch(handle, last);
}

static bool has_room(const struct dnn_rnn *rnn, const struct dnn_sequences *input,
                     size_t weights_bytes, size_t workspace_bytes, size_t reserve_bytes) {
    if (rnn == NULL || input == NULL) {
        return false;
    }
    struct rnn_sizes sizes = rnn_sizes(rnn, input->vectors);
    return weights_bytes >= sizes.weights_bytes && workspace_bytes >= sizes.workspace_bytes &&
           reserve_bytes >= sizes.reserve_bytes;
}

EXPORTED int cudnnRNNForward(const struct dnn_handle *handle, const struct dnn_rnn *rnn, int mode,
                             const int32_t *lengths, const struct dnn_sequences *x_shape,
                             const void *x, const struct dnn_sequences *y_shape, void *y,
                             const struct dnn_tensor *h_shape, const void *hx, void *hy,
                             const struct dnn_tensor *c_shape, const void *cx, void *cy,
                             size_t weights_bytes, const void *weights, size_t workspace_bytes,
                             void *workspace, size_t reserve_bytes, void *reserve) {
    bool trains = mode == CUDNN_FWD_MODE_TRAINING;
    DNN_REQUIRE(y_shape != NULL && has_room(rnn, x_shape, weights_bytes, workspace_bytes,
                                            trains ? reserve_bytes : SIZE_MAX));
    struct simgpu_dnn kernel = {0};
    add_sequences(&kernel, x_shape, x, SIMGPU_READS);
    add_sequences(&kernel, y_shape, y, SIMGPU_REPLACES);
    dnn_read(&kernel, h_shape, hx);
    dnn_read(&kernel, c_shape, cx);
    dnn_write(&kernel, h_shape, hy, NULL);
    dnn_write(&kernel, c_shape, cy, NULL);
    dnn_add(&kernel, workspace, workspace_bytes, SIMGPU_REPLACES, 1);
    dnn_add(&kernel, reserve, trains ? reserve_bytes : 0, SIMGPU_REPLACES, 1);
    if (trains && rnn->dropout != NULL && rnn->dropout->share > 0) {
        dnn_add(&kernel, rnn->dropout->states, rnn->dropout->states_bytes, SIMGPU_UPDATES, 1);
    }
    return run_steps(handle, rnn, x_shape, weights, &kernel);
}

EXPORTED int cudnnRNNBackwardData_v8(
    const struct dnn_handle *handle, const struct dnn_rnn *rnn, const int32_t *lengths,
    const struct dnn_sequences *y_shape, const void *y, const void *dy,
    const struct dnn_sequences *x_shape, void *dx, const struct dnn_tensor *h_shape, const void *hx,
    const void *dhy, void *dhx, const struct dnn_tensor *c_shape, const void *cx, const void *dcy,
    void *dcx, size_t weights_bytes, const void *weights, size_t workspace_bytes, void *workspace,
    size_t reserve_bytes, void *reserve) {
    DNN_REQUIRE(y_shape != NULL &&
                has_room(rnn, x_shape, weights_bytes, workspace_bytes, reserve_bytes));
    struct simgpu_dnn kernel = {0};
    add_sequences(&kernel, y_shape, y, SIMGPU_READS);
    add_sequences(&kernel, y_shape, dy, SIMGPU_READS);
    add_sequences(&kernel, x_shape, dx, SIMGPU_REPLACES);
    dnn_read(&kernel, h_shape, hx);
    dnn_read(&kernel, h_shape, dhy);
    dnn_read(&kernel, c_shape, cx);
    dnn_read(&kernel, c_shape, dcy);
    dnn_write(&kernel, h_shape, dhx, NULL);
    dnn_write(&kernel, c_shape, dcx, NULL);
    dnn_add(&kernel, workspace, workspace_bytes, SIMGPU_REPLACES, 1);
    dnn_add(&kernel, reserve, reserve_bytes, SIMGPU_UPDATES, 1);
    return run_steps(handle, rnn, x_shape, weights, &kernel);
}

EXPORTED int cudnnRNNBackwardWeights_v8(const struct dnn_handle *handle, const struct dnn_rnn *rnn,
                                        int mode, const int32_t *lengths,
                                        const struct dnn_sequences *x_shape, const void *x,
                                        const struct dnn_tensor *h_shape, const void *hx,
                                        const struct dnn_sequences *y_shape, const void *y,
                                        size_t weights_bytes, void *of_weights,
                                        size_t workspace_bytes, void *workspace,
                                        size_t reserve_bytes, void *reserve) {
    DNN_REQUIRE(y_shape != NULL &&
                has_room(rnn, x_shape, weights_bytes, workspace_bytes, reserve_bytes));
    struct simgpu_dnn kernel = {.flops = rnn_sizes(rnn, x_shape->vectors).flops};
    add_sequences(&kernel, x_shape, x, SIMGPU_READS);
    add_sequences(&kernel, y_shape, y, SIMGPU_READS);
    dnn_read(&kernel, h_shape, hx);
    dnn_add(&kernel, of_weights, weights_bytes, SIMGPU_UPDATES, 1);
    dnn_add(&kernel, workspace, workspace_bytes, SIMGPU_REPLACES, 1);
    dnn_add(&kernel, reserve, reserve_bytes, SIMGPU_READS, 1);
    return dnn_launch(handle, &kernel);
}

/* NOLINTEND(misc-unused-parameters) */
