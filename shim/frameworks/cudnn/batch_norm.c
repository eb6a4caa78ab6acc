/* Hooks on cuDNN's legacy calls for batch norm, which PyTorch still uses. Their descriptors hold
 * only shapes, so all the device memory that a call touches is in its arguments, and the call is
 * bounded. The blending factors (alpha and beta) are in host memory. */
#include "shim/frameworks/cudnn/cudnn.h"

int cudnnBatchNormalizationForwardInference(void *handle, int mode, const void *alpha,
                                            const void *beta, void *x_shape, const void *x,
                                            void *y_shape, void *y, void *channels_shape,
                                            const void *scale, const void *bias, const void *mean,
                                            const void *variance, double epsilon) {
    ENTER_LIBRARY("libcudnn");
    struct library_call call;
    CUDNN_CALL_ON(&call, SIGNATURE_OF_NORM_INFERENCE, x, y, scale, bias, mean, variance);
    return WITHIN(&call, CALL_REAL(cudnnBatchNormalizationForwardInference, handle, mode, alpha,
                                   beta, x_shape, x, y_shape, y, channels_shape, scale, bias, mean,
                                   variance, epsilon));
}

int cudnnBatchNormalizationForwardTraining(void *handle, int mode, const void *alpha,
                                           const void *beta, void *x_shape, const void *x,
                                           void *y_shape, void *y, void *channels_shape,
                                           const void *scale, const void *bias, double momentum,
                                           void *mean, void *variance, double epsilon,
                                           void *saved_mean, void *saved_scale) {
    ENTER_LIBRARY("libcudnn");
    struct library_call call;
    CUDNN_CALL_ON(&call, SIGNATURE_OF_NORM_FORWARD, x, y, scale, bias, mean, variance, saved_mean,
                  saved_scale);
    return WITHIN(&call, CALL_REAL(cudnnBatchNormalizationForwardTraining, handle, mode, alpha,
                                   beta, x_shape, x, y_shape, y, channels_shape, scale, bias,
                                   momentum, mean, variance, epsilon, saved_mean, saved_scale));
}

int cudnnBatchNormalizationForwardTrainingEx(
    void *handle, int mode, int operations, const void *alpha, const void *beta, void *x_shape,
    const void *x, void *z_shape, const void *z, void *y_shape, void *y, void *channels_shape,
    const void *scale, const void *bias, double momentum, void *mean, void *variance,
    double epsilon, void *saved_mean, void *saved_scale, void *activation, void *workspace,
    size_t workspace_bytes, void *reserve, size_t reserve_bytes) {
    ENTER_LIBRARY("libcudnn");
    struct library_call call;
    CUDNN_CALL_ON(&call, SIGNATURE_OF_NORM_FORWARD, x, y, scale, bias, mean, variance, saved_mean,
                  saved_scale, z);
    cudnn_call_add_space(&call, workspace, workspace_bytes);
    cudnn_call_add_space(&call, reserve, reserve_bytes);
    return WITHIN(&call,
                  CALL_REAL(cudnnBatchNormalizationForwardTrainingEx, handle, mode, operations,
                            alpha, beta, x_shape, x, z_shape, z, y_shape, y, channels_shape, scale,
                            bias, momentum, mean, variance, epsilon, saved_mean, saved_scale,
                            activation, workspace, workspace_bytes, reserve, reserve_bytes));
}

int cudnnBatchNormalizationBackward(void *handle, int mode, const void *data_alpha,
                                    const void *data_beta, const void *parameter_alpha,
                                    const void *parameter_beta, void *x_shape, const void *x,
                                    void *dy_shape, const void *dy, void *dx_shape, void *dx,
                                    void *channels_shape, const void *scale, void *dscale,
                                    void *dbias, double epsilon, const void *saved_mean,
                                    const void *saved_scale) {
    ENTER_LIBRARY("libcudnn");
    struct library_call call;
    CUDNN_CALL_ON(&call, SIGNATURE_OF_NORM_BACKWARD, x, dy, dx, scale, dscale, dbias, saved_mean,
                  saved_scale);
    return WITHIN(&call, CALL_REAL(cudnnBatchNormalizationBackward, handle, mode, data_alpha,
                                   data_beta, parameter_alpha, parameter_beta, x_shape, x, dy_shape,
                                   dy, dx_shape, dx, channels_shape, scale, dscale, dbias, epsilon,
                                   saved_mean, saved_scale));
}

int cudnnBatchNormalizationBackwardEx(void *handle, int mode, int operations,
                                      const void *data_alpha, const void *data_beta,
                                      const void *parameter_alpha, const void *parameter_beta,
                                      void *x_shape, const void *x, void *y_shape, const void *y,
                                      void *dy_shape, const void *dy, void *dz_shape, void *dz,
                                      void *dx_shape, void *dx, void *channels_shape,
                                      const void *scale, const void *bias, void *dscale,
                                      void *dbias, double epsilon, const void *saved_mean,
                                      const void *saved_scale, void *activation, void *workspace,
                                      size_t workspace_bytes, void *reserve, size_t reserve_bytes) {
    ENTER_LIBRARY("libcudnn");
    struct library_call call;
    CUDNN_CALL_ON(&call, SIGNATURE_OF_NORM_BACKWARD, x, dy, dx, scale, dscale, dbias, saved_mean,
                  saved_scale, y, dz, bias);
    cudnn_call_add_space(&call, workspace, workspace_bytes);
    cudnn_call_add_space(&call, reserve, reserve_bytes);
    return WITHIN(&call,
                  CALL_REAL(cudnnBatchNormalizationBackwardEx, handle, mode, operations, data_alpha,
                            data_beta, parameter_alpha, parameter_beta, x_shape, x, y_shape, y,
                            dy_shape, dy, dz_shape, dz, dx_shape, dx, channels_shape, scale, bias,
                            dscale, dbias, epsilon, saved_mean, saved_scale, activation, workspace,
                            workspace_bytes, reserve, reserve_bytes));
}
