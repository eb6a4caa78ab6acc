/* The remaining parts of cuDNN's legacy API that PyTorch uses: the sampler behind grid_sample, and
 * the CTC loss. Each call launches one kernel, which is timed by its bytes and has no FLOPs. */
#include "dnn.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters): the signatures are cuDNN's. */

struct sampler {
    uint64_t grid_bytes;
};

struct ctc_loss {
    int type;
};

DNN_DESCRIPTOR(SpatialTransformer, struct sampler)
DNN_DESCRIPTOR(CTCLoss, struct ctc_loss)

/* The sizes are the output's, and the grid has two coordinates for each of its pixels. */
EXPORTED int cudnnSetSpatialTransformerNdDescriptor(struct sampler *sampler, int kind, int type,
                                                    int rank, const int *sizes) {
    DNN_REQUIRE(sampler != NULL && rank == 4 && sizes != NULL);
    sampler->grid_bytes =
        2 * dnn_element_bytes(type) * (uint64_t)sizes[0] * (uint64_t)sizes[2] * (uint64_t)sizes[3];
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnSpatialTfSamplerForward(const struct dnn_handle *handle,
                                          const struct sampler *sampler, const void *alpha,
                                          const struct dnn_tensor *x_shape, const void *x,
                                          const void *grid, const void *beta,
                                          const struct dnn_tensor *y_shape, void *y) {
    DNN_REQUIRE(sampler != NULL);
    struct simgpu_dnn kernel = {0};
    dnn_read(&kernel, x_shape, x);
    dnn_add(&kernel, grid, sampler->grid_bytes, SIMGPU_READS, 1);
    dnn_write(&kernel, y_shape, y, beta);
    return dnn_launch(handle, &kernel);
}

EXPORTED int cudnnSpatialTfSamplerBackward(const struct dnn_handle *handle,
                                           const struct sampler *sampler, const void *alpha,
                                           const struct dnn_tensor *x_shape, const void *x,
                                           const void *beta, const struct dnn_tensor *dx_shape,
                                           void *dx, const void *grid_alpha,
                                           const struct dnn_tensor *dy_shape, const void *dy,
                                           const void *grid, const void *grid_beta, void *of_grid) {
    DNN_REQUIRE(sampler != NULL);
    struct simgpu_dnn kernel = {0};
    dnn_read(&kernel, x_shape, x);
    dnn_read(&kernel, dy_shape, dy);
    dnn_add(&kernel, grid, sampler->grid_bytes, SIMGPU_READS, 1);
    dnn_add(&kernel, of_grid, sampler->grid_bytes, SIMGPU_UPDATES, 1);
    dnn_write(&kernel, dx_shape, dx, beta);
    return dnn_launch(handle, &kernel);
}

EXPORTED int cudnnSetCTCLossDescriptorEx(struct ctc_loss *loss, int type, int normalization,
                                         int gradient_mode) {
    DNN_REQUIRE(loss != NULL);
    loss->type = type;
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnSetCTCLossDescriptor_v9(struct ctc_loss *loss, int type, int normalization,
                                          int gradient_mode, int longest_label) {
    return cudnnSetCTCLossDescriptorEx(loss, type, normalization, gradient_mode);
}

EXPORTED int cudnnGetCTCLossWorkspaceSize_v8(void *handle, int algorithm, void *loss,
                                             const struct dnn_tensor *scores_shape,
                                             const void *gradients_shape, size_t *size_bytes) {
    DNN_REQUIRE(size_bytes != NULL);
    *size_bytes = dnn_span_bytes(scores_shape);
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnGetCTCLossWorkspaceSize(void *handle, const struct dnn_tensor *scores_shape,
                                          const void *gradients_shape, const int *labels,
                                          const int *label_lengths, const int *input_lengths,
                                          int algorithm, void *loss, size_t *size_bytes) {
    return cudnnGetCTCLossWorkspaceSize_v8(handle, algorithm, loss, scores_shape, gradients_shape,
                                           size_bytes);
}

/* The scores are [time, batch, class]. In this version of the call, the labels and lengths are in
 * device memory. */
EXPORTED int cudnnCTCLoss_v8(const struct dnn_handle *handle, int algorithm,
                             const struct ctc_loss *loss, const struct dnn_tensor *scores_shape,
                             const void *scores, const int *labels, const int *label_lengths,
                             const int *input_lengths, void *costs,
                             const struct dnn_tensor *gradients_shape, void *gradients,
                             size_t workspace_bytes, void *workspace) {
    DNN_REQUIRE(loss != NULL && scores_shape != NULL && scores_shape->rank == 3);
    uint64_t batch = (uint64_t)scores_shape->sizes[1];
    struct simgpu_dnn kernel = {0};
    dnn_read(&kernel, scores_shape, scores);
    dnn_add(&kernel, labels, SIMGPU_REST_OF_TENSOR, SIMGPU_READS, 1);
    dnn_add(&kernel, label_lengths, batch * sizeof(int), SIMGPU_READS, 1);
    dnn_add(&kernel, input_lengths, batch * sizeof(int), SIMGPU_READS, 1);
    dnn_add(&kernel, costs, batch * dnn_element_bytes(loss->type), SIMGPU_REPLACES, 1);
    dnn_write(&kernel, gradients_shape, gradients, NULL);
    dnn_add(&kernel, workspace, workspace_bytes, SIMGPU_REPLACES, 1);
    return dnn_launch(handle, &kernel);
}

EXPORTED int cudnnCTCLoss(const struct dnn_handle *handle, const struct dnn_tensor *scores_shape,
                          const void *scores, const int *host_labels, const int *host_label_lengths,
                          const int *host_input_lengths, void *costs,
                          const struct dnn_tensor *gradients_shape, void *gradients, int algorithm,
                          const struct ctc_loss *loss, void *workspace, size_t workspace_bytes) {
    return cudnnCTCLoss_v8(handle, algorithm, loss, scores_shape, scores, NULL, NULL, NULL, costs,
                           gradients_shape, gradients, workspace_bytes, workspace);
}

/* NOLINTEND(misc-unused-parameters) */

/* Defines a call that always fails. PyTorch also links these calls, and they must not reach
 * NVIDIA's library with the stand-in's handle. Refusing to create a convolution descriptor blocks
 * all of the legacy convolution calls. */
#define REFUSED(name)                      \
    EXPORTED int name(void) {              \
        return CUDNN_STATUS_NOT_SUPPORTED; \
    }

REFUSED(cudnnCreateConvolutionDescriptor)
REFUSED(cudnnCreatePoolingDescriptor)
REFUSED(cudnnSpatialTfGridGeneratorForward)
REFUSED(cudnnSpatialTfGridGeneratorBackward)
