/* Hooks on cuDNN's calls for recurrent networks. Besides the buffers in its arguments, such a call
 * touches the states of the dropout's random number generator, which only the network's dropout
 * descriptor names. The call is bounded if those states can be found. */
#include "core/text.h"
#include "shim/frameworks/cudnn/cudnn.h"
#include "shim/process/process.h"

/* Stores the address of the network's dropout states in `*states`, which stays NULL if the network
 * has none. Returns false if cuDNN cannot be queried for the states. */
static bool find_dropout_states(void *handle, void *network, void **states) {
    int settings[8];
    int32_t sizes[4];
    void *dropout = NULL;
    return network != NULL &&
           CALL_REAL(cudnnGetRNNDescriptor_v8, network, &settings[0], &settings[1], &settings[2],
                     &settings[3], &settings[4], &settings[5], &settings[6], &settings[7],
                     &sizes[0], &sizes[1], &sizes[2], &sizes[3], &dropout,
                     &(uint32_t){0}) == CUDNN_STATUS_SUCCESS &&
           (dropout == NULL ||
            (handle != NULL &&
             CALL_REAL(cudnnGetDropoutDescriptor, dropout, handle, &(float){0}, states,
                       &(unsigned long long){0}) == CUDNN_STATUS_SUCCESS));
}

static void add_dropout_states(struct library_call *call, void *handle, void *network) {
    void *states = NULL;
    if (process_mode() != MODE_OFF) {
        call->bounded = find_dropout_states(handle, network, &states);
        DEBUG("cuDNN runs a recurrent network %s, with dropout states %p",
              call->bounded ? "bounded" : "unbounded", states);
    }
    library_call_add(call, states, 0, USES);
}

int cudnnRNNForward(void *handle, void *network, int mode, const int32_t *lengths, void *x_shape,
                    const void *x, void *y_shape, void *y, void *h_shape, const void *hx, void *hy,
                    void *c_shape, const void *cx, void *cy, size_t weights_bytes,
                    const void *weights, size_t workspace_bytes, void *workspace,
                    size_t reserve_bytes, void *reserve) {
    ENTER_LIBRARY("libcudnn");
    struct library_call call;
    CUDNN_CALL_ON(&call, SIGNATURE_OF_RNN_FORWARD, lengths, x, y, hx, hy, cx, cy);
    library_call_add(&call, weights, weights_bytes, USES_REPEATEDLY);
    cudnn_call_add_space(&call, workspace, workspace_bytes);
    cudnn_call_add_space(&call, reserve, reserve_bytes);
    add_dropout_states(&call, handle, network);
    return WITHIN(&call, CALL_REAL(cudnnRNNForward, handle, network, mode, lengths, x_shape, x,
                                   y_shape, y, h_shape, hx, hy, c_shape, cx, cy, weights_bytes,
                                   weights, workspace_bytes, workspace, reserve_bytes, reserve));
}

int cudnnRNNBackwardData_v8(void *handle, void *network, const int32_t *lengths, void *y_shape,
                            const void *y, const void *dy, void *x_shape, void *dx, void *h_shape,
                            const void *hx, const void *dhy, void *dhx, void *c_shape,
                            const void *cx, const void *dcy, void *dcx, size_t weights_bytes,
                            const void *weights, size_t workspace_bytes, void *workspace,
                            size_t reserve_bytes, void *reserve) {
    ENTER_LIBRARY("libcudnn");
    struct library_call call;
    CUDNN_CALL_ON(&call, SIGNATURE_OF_RNN_BACKWARD_DATA, lengths, y, dy, dx, hx, dhy, dhx, cx, dcy,
                  dcx);
    library_call_add(&call, weights, weights_bytes, USES_REPEATEDLY);
    cudnn_call_add_space(&call, workspace, workspace_bytes);
    cudnn_call_add_space(&call, reserve, reserve_bytes);
    add_dropout_states(&call, handle, network);
    return WITHIN(&call, CALL_REAL(cudnnRNNBackwardData_v8, handle, network, lengths, y_shape, y,
                                   dy, x_shape, dx, h_shape, hx, dhy, dhx, c_shape, cx, dcy, dcx,
                                   weights_bytes, weights, workspace_bytes, workspace,
                                   reserve_bytes, reserve));
}

int cudnnRNNBackwardWeights_v8(void *handle, void *network, int mode, const int32_t *lengths,
                               void *x_shape, const void *x, void *h_shape, const void *hx,
                               void *y_shape, const void *y, size_t weights_bytes, void *dweights,
                               size_t workspace_bytes, void *workspace, size_t reserve_bytes,
                               void *reserve) {
    ENTER_LIBRARY("libcudnn");
    struct library_call call;
    CUDNN_CALL_ON(&call, SIGNATURE_OF_RNN_BACKWARD_WEIGHTS, lengths, x, hx, y);
    library_call_add(&call, dweights, weights_bytes, USES);
    cudnn_call_add_space(&call, workspace, workspace_bytes);
    cudnn_call_add_space(&call, reserve, reserve_bytes);
    add_dropout_states(&call, handle, network);
    return WITHIN(&call, CALL_REAL(cudnnRNNBackwardWeights_v8, handle, network, mode, lengths,
                                   x_shape, x, h_shape, hx, y_shape, y, weights_bytes, dweights,
                                   workspace_bytes, workspace, reserve_bytes, reserve));
}
