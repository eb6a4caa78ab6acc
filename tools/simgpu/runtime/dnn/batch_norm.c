/* cuDNN's legacy API for batch norm. In training, each call launches two kernels that read the
 * input: the first sums over each channel, and the second writes the result. Fused activations are
 * not supported. */
#include "dnn.h"

/* In the channels-last layout, many blocks work on one channel, and each block keeps its own
 * partial sums in the workspace. */
enum { PARTIAL_SUMS = 128 };

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters): the signatures are cuDNN's. */

static size_t workspace_bytes_for(const struct dnn_tensor *image,
                                  const struct dnn_tensor *channels) {
    return dnn_has_channels_last(image) ? PARTIAL_SUMS * dnn_span_bytes(channels) : 0;
}

static int answer_size(int operations, size_t *size_bytes, size_t answer) {
    DNN_REQUIRE(size_bytes != NULL);
    *size_bytes = answer;
    return operations == CUDNN_BATCHNORM_OPS_BN ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

EXPORTED int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    void *handle, int mode, int operations, const struct dnn_tensor *x_shape, const void *z_shape,
    const void *y_shape, const struct dnn_tensor *channels, const void *activation,
    size_t *size_bytes) {
    DNN_REQUIRE(x_shape != NULL && channels != NULL);
    return answer_size(operations, size_bytes, workspace_bytes_for(x_shape, channels));
}

EXPORTED int cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    void *handle, int mode, int operations, const struct dnn_tensor *x_shape, const void *y_shape,
    const void *dy_shape, const void *dz_shape, const void *dx_shape,
    const struct dnn_tensor *channels, const void *activation, size_t *size_bytes) {
    DNN_REQUIRE(x_shape != NULL && channels != NULL);
    return answer_size(operations, size_bytes, workspace_bytes_for(x_shape, channels));
}

EXPORTED int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void *handle, int mode,
                                                                  int operations,
                                                                  const void *activation,
                                                                  const void *x_shape,
                                                                  size_t *size_bytes) {
    return answer_size(operations, size_bytes, 0);
}

EXPORTED int cudnnBatchNormalizationForwardInference(
    const struct dnn_handle *handle, int mode, const void *alpha, const void *beta,
    const struct dnn_tensor *x_shape, const void *x, const struct dnn_tensor *y_shape, void *y,
    const struct dnn_tensor *channels, const void *scale, const void *bias, const void *mean,
    const void *variance, double epsilon) {
    DNN_REQUIRE(x_shape != NULL && x != NULL && y_shape != NULL && y != NULL && channels != NULL);
    struct simgpu_dnn kernel = {0};
    dnn_read(&kernel, x_shape, x);
    dnn_read(&kernel, channels, scale);
    dnn_read(&kernel, channels, bias);
    dnn_read(&kernel, channels, mean);
    dnn_read(&kernel, channels, variance);
    dnn_write(&kernel, y_shape, y, beta);
    return dnn_launch(handle, &kernel);
}

EXPORTED int cudnnBatchNormalizationForwardTrainingEx(
    const struct dnn_handle *handle, int mode, int operations, const void *alpha, const void *beta,
    const struct dnn_tensor *x_shape, const void *x, const void *z_shape, const void *z,
    const struct dnn_tensor *y_shape, void *y, const struct dnn_tensor *channels, const void *scale,
    const void *bias, double momentum, void *running_mean, void *running_variance, double epsilon,
    void *saved_mean, void *saved_scale, const void *activation, void *workspace,
    size_t workspace_bytes, void *reserve, size_t reserve_bytes) {
    DNN_REQUIRE(x_shape != NULL && x != NULL && y_shape != NULL && y != NULL && channels != NULL);
    if (operations != CUDNN_BATCHNORM_OPS_BN) {
        return CUDNN_STATUS_NOT_SUPPORTED;
    }
    struct simgpu_dnn sums = {0};
    dnn_read(&sums, x_shape, x);
    dnn_add(&sums, running_mean, dnn_span_bytes(channels), SIMGPU_UPDATES, 1);
    dnn_add(&sums, running_variance, dnn_span_bytes(channels), SIMGPU_UPDATES, 1);
    dnn_write(&sums, channels, saved_mean, NULL);
    dnn_write(&sums, channels, saved_scale, NULL);
    dnn_add(&sums, workspace, workspace_bytes, SIMGPU_REPLACES, 1);
    DNN_TRY(dnn_launch(handle, &sums));
    return cudnnBatchNormalizationForwardInference(handle, mode, alpha, beta, x_shape, x, y_shape,
                                                   y, channels, scale, bias, saved_mean,
                                                   saved_scale, epsilon);
}

EXPORTED int cudnnBatchNormalizationForwardTraining(
    const struct dnn_handle *handle, int mode, const void *alpha, const void *beta,
    const struct dnn_tensor *x_shape, const void *x, const struct dnn_tensor *y_shape, void *y,
    const struct dnn_tensor *channels, const void *scale, const void *bias, double momentum,
    void *running_mean, void *running_variance, double epsilon, void *saved_mean,
    void *saved_scale) {
    return cudnnBatchNormalizationForwardTrainingEx(
        handle, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, x_shape, x, NULL, NULL, y_shape, y,
        channels, scale, bias, momentum, running_mean, running_variance, epsilon, saved_mean,
        saved_scale, NULL, NULL, 0, NULL, 0);
}

EXPORTED int cudnnBatchNormalizationBackwardEx(
    const struct dnn_handle *handle, int mode, int operations, const void *data_alpha,
    const void *data_beta, const void *parameter_alpha, const void *parameter_beta,
    const struct dnn_tensor *x_shape, const void *x, const void *y_shape, const void *y,
    const struct dnn_tensor *dy_shape, const void *dy, const void *dz_shape, void *dz,
    const struct dnn_tensor *dx_shape, void *dx, const struct dnn_tensor *channels,
    const void *scale, const void *bias, void *of_scale, void *of_bias, double epsilon,
    const void *saved_mean, const void *saved_scale, const void *activation, void *workspace,
    size_t workspace_bytes, void *reserve, size_t reserve_bytes) {
    DNN_REQUIRE(x_shape != NULL && x != NULL && dy_shape != NULL && dy != NULL &&
                dx_shape != NULL && dx != NULL && channels != NULL);
    if (operations != CUDNN_BATCHNORM_OPS_BN) {
        return CUDNN_STATUS_NOT_SUPPORTED;
    }
    struct simgpu_dnn sums = {0};
    dnn_read(&sums, x_shape, x);
    dnn_read(&sums, dy_shape, dy);
    dnn_read(&sums, channels, scale);
    dnn_read(&sums, channels, saved_mean);
    dnn_read(&sums, channels, saved_scale);
    struct simgpu_dnn result = sums;
    dnn_write(&sums, channels, of_scale, parameter_beta);
    dnn_write(&sums, channels, of_bias, parameter_beta);
    dnn_add(&sums, workspace, workspace_bytes, SIMGPU_REPLACES, 1);
    dnn_write(&result, dx_shape, dx, data_beta);
    DNN_TRY(dnn_launch(handle, &sums));
    return dnn_launch(handle, &result);
}

EXPORTED int cudnnBatchNormalizationBackward(
    const struct dnn_handle *handle, int mode, const void *data_alpha, const void *data_beta,
    const void *parameter_alpha, const void *parameter_beta, const struct dnn_tensor *x_shape,
    const void *x, const struct dnn_tensor *dy_shape, const void *dy,
    const struct dnn_tensor *dx_shape, void *dx, const struct dnn_tensor *channels,
    const void *scale, void *of_scale, void *of_bias, double epsilon, const void *saved_mean,
    const void *saved_scale) {
    return cudnnBatchNormalizationBackwardEx(
        handle, mode, CUDNN_BATCHNORM_OPS_BN, data_alpha, data_beta, parameter_alpha,
        parameter_beta, x_shape, x, NULL, NULL, dy_shape, dy, NULL, NULL, dx_shape, dx, channels,
        scale, NULL, of_scale, of_bias, epsilon, saved_mean, saved_scale, NULL, NULL, 0, NULL, 0);
}

/* NOLINTEND(misc-unused-parameters) */
