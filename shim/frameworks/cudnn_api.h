/* The part of cuDNN's backend API that the shim needs, as in cudnn_graph.h of versions 8 and 9. The
 * toolkit does not have that header. tests/real_driver compares these numbers with it. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_API_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_API_H

#include <stdint.h>

enum { CUDNN_STATUS_SUCCESS = 0, CUDNN_STATUS_NOT_INITIALIZED = 1001 };
enum { CUDNN_TYPE_INT64 = 3, CUDNN_TYPE_VOID_PTR = 6, CUDNN_TYPE_BACKEND_DESCRIPTOR = 15 };
enum {
    CUDNN_ATTR_TENSOR_UNIQUE_ID = 906,
    CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS = 1000,
    CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS = 1001,
    CUDNN_ATTR_VARIANT_PACK_INTERMEDIATES = 1002,
    CUDNN_ATTR_VARIANT_PACK_WORKSPACE = 1003,
};

/* The attributes by which an operation names a tensor that it only reads. */
#define CUDNN_INPUTS(X)               \
    X(CONVOLUTION_FORWARD_W, 703)     \
    X(CONVOLUTION_FORWARD_X, 704)     \
    X(CONVOLUTION_BWD_DATA_W, 709)    \
    X(CONVOLUTION_BWD_DATA_DY, 711)   \
    X(CONVOLUTION_BWD_FILTER_X, 716)  \
    X(CONVOLUTION_BWD_FILTER_DY, 717) \
    X(POINTWISE_XDESC, 751)           \
    X(POINTWISE_BDESC, 752)           \
    X(POINTWISE_DYDESC, 757)          \
    X(POINTWISE_TDESC, 758)           \
    X(MATMUL_ADESC, 1520)             \
    X(MATMUL_BDESC, 1521)             \
    X(REDUCTION_XDESC, 1610)          \
    X(RESHAPE_XDESC, 2200)            \
    X(SDPA_FWD_QDESC, 2800)           \
    X(SDPA_FWD_KDESC, 2801)           \
    X(SDPA_FWD_VDESC, 2802)           \
    X(SDPA_BWD_QDESC, 2851)           \
    X(SDPA_BWD_KDESC, 2852)           \
    X(SDPA_BWD_VDESC, 2853)           \
    X(SDPA_BWD_ODESC, 2854)           \
    X(SDPA_BWD_STATSDESC, 2855)       \
    X(SDPA_BWD_DODDESC, 2862)

#pragma GCC visibility push(default)
int cudnnBackendCreateDescriptor(int type, void **descriptor);
int cudnnBackendDestroyDescriptor(void *descriptor);
int cudnnBackendSetAttribute(void *descriptor, int name, int type, int64_t count,
                             const void *elements);
int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t most, int64_t *count,
                             void *elements);
int cudnnBackendExecute(void *handle, void *plan, void *variant_pack);
#pragma GCC visibility pop

#endif
