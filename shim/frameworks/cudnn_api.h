/* The part of cuDNN's backend API that the shim needs, as in cudnn_graph.h of versions 8 and 9. The
 * toolkit does not have that header. tests/real_driver compares these numbers with it. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_API_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_API_H

#include <stdint.h>

enum { CUDNN_STATUS_SUCCESS = 0, CUDNN_STATUS_NOT_INITIALIZED = 1001 };
enum { CUDNN_TYPE_VOID_PTR = 6 };
enum {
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
int cudnnBackendExecute(void *handle, void *plan, void *variant_pack);
#pragma GCC visibility pop

/* The shim calls this function and does not hook it. */
int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t most, int64_t *count,
                             void *elements);

#endif
