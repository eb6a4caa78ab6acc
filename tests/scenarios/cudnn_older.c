/* Tests of cuDNN's older API, for batch norm and recurrent networks. Each operand has a page to
 * itself and starts on the host. An operand that the shim overlooks is therefore not fetched, and
 * shows up as use in place. */
#include "tests/scenarios/cudnn.h"

enum { OPERANDS = 14, DEVICE_BYTES = (OPERANDS + 1) * PAGE };
enum { FLOAT = 0, SPATIAL = 1, LSTM = 2, TWO_BIASES = 2, TRAINING = 1 };
enum { WIDTH = 8, STEPS = 3, SPACE_BYTES = MIB };

static const float one = 1, zero = 0;
static void *at[OPERANDS], *shape, *sequences;
static CUdeviceptr filler;
static struct simgpu_stats before;

static void set_up(void) {
    dnn_start(CUDA_13 "MEMSHIM_DEVICE_LIMIT=30MiB MEMSHIM_HOST_LIMIT=128MiB MEMSHIM_POLICY=lru");
    UNHOOKED(cudnnCreateTensorDescriptor, &shape);
    UNHOOKED(cudnnSetTensorNdDescriptor, shape, FLOAT, 3, (int[]){2, 1, WIDTH},
             (int[]){WIDTH, WIDTH, 1});
    UNHOOKED(cudnnCreateRNNDataDescriptor, &sequences);
    UNHOOKED(cudnnSetRNNDataDescriptor, sequences, FLOAT, 0, STEPS, 1, WIDTH, (int[]){STEPS}, NULL);
    for (int i = 0; i < OPERANDS; i++) {
        at[i] = (void *)gpu_filled(PAGE, 0);
    }
    filler = gpu_filled(DEVICE_BYTES, 0);
    OK(cuCtxSynchronize());
    before = simgpu_stats();
}

TestSuite(cudnn_older, .init = set_up);

/* Checks that the call fetched this many operands and was bounded. Work on another stream then
 * needs every device frame, and simgpu faults if the shim takes a frame that cuDNN's kernel still
 * uses. */
static void expect_fetched_and_bounded(uint64_t operands) {
    cr_assert_eq((simgpu_stats().bytes_to_device - before.bytes_to_device) / PAGE, operands);
    OK(gpu_add(VETTED_MIX, filler, DEVICE_BYTES, 1, gpu_stream()));
    OK(cuCtxSynchronize());
    cr_assert_eq(simgpu_stats().bytes_in_place, before.bytes_in_place);
    static char report[64 * KIB];
    gpu_read_report(report, sizeof report);
    cr_assert_not_null(strstr(report, "\"unbounded_launches\": 0"), "%s", report);
}

Test(cudnn_older, batch_norm_in_inference) {
    DNN_OK(cudnnBatchNormalizationForwardInference(dnn_handle, SPATIAL, &one, &zero, shape, at[0],
                                                   shape, at[1], shape, at[2], at[3], at[4], at[5],
                                                   1e-5));
    expect_fetched_and_bounded(6);
}

Test(cudnn_older, batch_norm_forward) {
    DNN_OK(cudnnBatchNormalizationForwardTraining(dnn_handle, SPATIAL, &one, &zero, shape, at[0],
                                                  shape, at[1], shape, at[2], at[3], 0.1, at[4],
                                                  at[5], 1e-5, at[6], at[7]));
    expect_fetched_and_bounded(8);
}

Test(cudnn_older, batch_norm_forward_with_its_spaces) {
    DNN_OK(cudnnBatchNormalizationForwardTrainingEx(dnn_handle, SPATIAL, 0, &one, &zero, shape,
                                                    at[0], shape, at[1], shape, at[2], shape, at[3],
                                                    at[4], 0.1, at[5], at[6], 1e-5, at[7], at[8],
                                                    NULL, at[9], SPACE_BYTES, at[10], SPACE_BYTES));
    expect_fetched_and_bounded(11);
}

Test(cudnn_older, batch_norm_backward) {
    DNN_OK(cudnnBatchNormalizationBackward(dnn_handle, SPATIAL, &one, &zero, &one, &zero, shape,
                                           at[0], shape, at[1], shape, at[2], shape, at[3], at[4],
                                           at[5], 1e-5, at[6], at[7]));
    expect_fetched_and_bounded(8);
}

Test(cudnn_older, batch_norm_backward_with_its_spaces) {
    DNN_OK(cudnnBatchNormalizationBackwardEx(
        dnn_handle, SPATIAL, 0, &one, &zero, &one, &zero, shape, at[0], shape, at[1], shape, at[2],
        shape, at[3], shape, at[4], shape, at[5], at[6], at[7], at[8], 1e-5, at[9], at[10], NULL,
        at[11], SPACE_BYTES, at[12], SPACE_BYTES));
    expect_fetched_and_bounded(13);
}

/* Returns the descriptor of a two-layer LSTM. It has dropout between the layers if `states` is not
 * NULL. */
static void *network_with(void *states) {
    void *dropout = NULL;
    void *network = NULL;
    if (states != NULL) {
        int (*restore)(void *, void *, float, void *, size_t, unsigned long long) =
            dnn_function("cudnnRestoreDropoutDescriptor");
        UNHOOKED(cudnnCreateDropoutDescriptor, &dropout);
        DNN_OK(restore(dropout, dnn_handle, 0.5F, states, SPACE_BYTES, 0));
    }
    UNHOOKED(cudnnCreateRNNDescriptor, &network);
    UNHOOKED(cudnnSetRNNDescriptor_v8, network, 0, LSTM, TWO_BIASES, 0, 0, FLOAT, FLOAT, 0, WIDTH,
             WIDTH, WIDTH, 2, dropout, 0);
    return network;
}

Test(cudnn_older, a_recurrent_network_forward_with_the_states_of_its_dropout) {
    DNN_OK(cudnnRNNForward(dnn_handle, network_with(at[0]), TRAINING, at[1], sequences, at[2],
                           sequences, at[3], shape, at[4], at[5], shape, at[6], at[7], SPACE_BYTES,
                           at[8], SPACE_BYTES, at[9], SPACE_BYTES, at[10]));
    expect_fetched_and_bounded(11);
}

Test(cudnn_older, a_recurrent_network_backward_to_its_data) {
    DNN_OK(cudnnRNNBackwardData_v8(dnn_handle, network_with(at[0]), at[1], sequences, at[2], at[3],
                                   sequences, at[4], shape, at[5], at[6], at[7], shape, at[8],
                                   at[9], at[10], SPACE_BYTES, at[11], SPACE_BYTES, at[12],
                                   SPACE_BYTES, at[13]));
    expect_fetched_and_bounded(14);
}

Test(cudnn_older, a_recurrent_network_without_dropout_backward_to_its_weights) {
    DNN_OK(cudnnRNNBackwardWeights_v8(dnn_handle, network_with(NULL), 0, at[0], sequences, at[1],
                                      shape, at[2], sequences, at[3], SPACE_BYTES, at[4],
                                      SPACE_BYTES, at[5], SPACE_BYTES, at[6]));
    expect_fetched_and_bounded(7);
}
