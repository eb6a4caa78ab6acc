/* The part of cuDNN's API that memshim hooks or calls, as in versions 8 and 9. The declarations are
 * repeated here because the CUDA toolkit does not include cuDNN's headers. tests/real_driver
 * compares these numbers and signatures with the real headers. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_API_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_API_H

#include <stddef.h>
#include <stdint.h>

enum { CUDNN_STATUS_SUCCESS = 0, CUDNN_STATUS_NOT_INITIALIZED = 1001 };
enum { CUDNN_TYPE_INT64 = 3, CUDNN_TYPE_VOID_PTR = 6, CUDNN_TYPE_BACKEND_DESCRIPTOR = 15 };
enum { CUDNN_BACKEND_ENGINECFG_DESCRIPTOR = 3 };
enum {
    CUDNN_ATTR_ENGINEHEUR_RESULTS = 202,
    CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE = 303,
    CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE = 402,
    CUDNN_ATTR_TENSOR_DIMENSIONS = 902,
    CUDNN_ATTR_TENSOR_UNIQUE_ID = 906,
    CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS = 1000,
    CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS = 1001,
    CUDNN_ATTR_VARIANT_PACK_INTERMEDIATES = 1002,
    CUDNN_ATTR_VARIANT_PACK_WORKSPACE = 1003,
};

#pragma GCC visibility push(default)
int cudnnBackendCreateDescriptor(int type, void **descriptor);
int cudnnBackendDestroyDescriptor(void *descriptor);
int cudnnBackendSetAttribute(void *descriptor, int name, int type, int64_t count,
                             const void *elements);
int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t most, int64_t *count,
                             void *elements);
int cudnnBackendExecute(void *handle, void *plan, void *variant_pack);

int cudnnBatchNormalizationForwardInference(void *handle, int mode, const void *alpha,
                                            const void *beta, void *x_shape, const void *x,
                                            void *y_shape, void *y, void *channels_shape,
                                            const void *scale, const void *bias, const void *mean,
                                            const void *variance, double epsilon);
int cudnnBatchNormalizationForwardTraining(void *handle, int mode, const void *alpha,
                                           const void *beta, void *x_shape, const void *x,
                                           void *y_shape, void *y, void *channels_shape,
                                           const void *scale, const void *bias, double momentum,
                                           void *mean, void *variance, double epsilon,
                                           void *saved_mean, void *saved_scale);
int cudnnBatchNormalizationForwardTrainingEx(
    void *handle, int mode, int operations, const void *alpha, const void *beta, void *x_shape,
    const void *x, void *z_shape, const void *z, void *y_shape, void *y, void *channels_shape,
    const void *scale, const void *bias, double momentum, void *mean, void *variance,
    double epsilon, void *saved_mean, void *saved_scale, void *activation, void *workspace,
    size_t workspace_bytes, void *reserve, size_t reserve_bytes);
int cudnnBatchNormalizationBackward(void *handle, int mode, const void *data_alpha,
                                    const void *data_beta, const void *parameter_alpha,
                                    const void *parameter_beta, void *x_shape, const void *x,
                                    void *dy_shape, const void *dy, void *dx_shape, void *dx,
                                    void *channels_shape, const void *scale, void *dscale,
                                    void *dbias, double epsilon, const void *saved_mean,
                                    const void *saved_scale);
int cudnnBatchNormalizationBackwardEx(
    void *handle, int mode, int operations, const void *data_alpha, const void *data_beta,
    const void *parameter_alpha, const void *parameter_beta, void *x_shape, const void *x,
    void *y_shape, const void *y, void *dy_shape, const void *dy, void *dz_shape, void *dz,
    void *dx_shape, void *dx, void *channels_shape, const void *scale, const void *bias,
    void *dscale, void *dbias, double epsilon, const void *saved_mean, const void *saved_scale,
    void *activation, void *workspace, size_t workspace_bytes, void *reserve, size_t reserve_bytes);

int cudnnRNNForward(void *handle, void *network, int mode, const int32_t *lengths, void *x_shape,
                    const void *x, void *y_shape, void *y, void *h_shape, const void *hx, void *hy,
                    void *c_shape, const void *cx, void *cy, size_t weights_bytes,
                    const void *weights, size_t workspace_bytes, void *workspace,
                    size_t reserve_bytes, void *reserve);
int cudnnRNNBackwardData_v8(void *handle, void *network, const int32_t *lengths, void *y_shape,
                            const void *y, const void *dy, void *x_shape, void *dx, void *h_shape,
                            const void *hx, const void *dhy, void *dhx, void *c_shape,
                            const void *cx, const void *dcy, void *dcx, size_t weights_bytes,
                            const void *weights, size_t workspace_bytes, void *workspace,
                            size_t reserve_bytes, void *reserve);
int cudnnRNNBackwardWeights_v8(void *handle, void *network, int mode, const int32_t *lengths,
                               void *x_shape, const void *x, void *h_shape, const void *hx,
                               void *y_shape, const void *y, size_t weights_bytes, void *dweights,
                               size_t workspace_bytes, void *workspace, size_t reserve_bytes,
                               void *reserve);
#pragma GCC visibility pop

/* The shim calls these functions and does not hook them. */
int cudnnGetRNNDescriptor_v8(void *network, int *algorithm, int *cell, int *biases, int *direction,
                             int *input_mode, int *type, int *precision, int *math,
                             int32_t *input_width, int32_t *hidden_width, int32_t *output_width,
                             int32_t *layers, void **dropout, uint32_t *flags);
int cudnnGetDropoutDescriptor(void *dropout, void *handle, float *share, void **states,
                              unsigned long long *seed);

#endif
