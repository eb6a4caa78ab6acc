/* Hooks on cuDNN's backend API, through which PyTorch runs convolutions and attention.
 *
 * cudnnBackendExecute takes a *variant pack*, a descriptor that holds a pointer to each of the
 * operation's tensors and to its workspace. If all those pointers are known (packs.h), the
 * execution is bounded. The hooks also read the batch size for the profile, and steer PyTorch's
 * choice of engines (workspace.h). */
#include "shim/frameworks/cudnn/cudnn.h"

#include "core/text.h"
#include "shim/frameworks/cudnn/packs.h"
#include "shim/frameworks/cudnn/workspace.h"
#include "shim/process/process.h"
#include "shim/profiler/shapes.h"

static void forget(const void *descriptor) {
    if (process_mode() != MODE_OFF) {
        process_lock();
        cudnn_packs_forget(descriptor);
        process_unlock();
    }
}

int cudnnBackendCreateDescriptor(int type, void **descriptor) {
    ENTER_LIBRARY("libcudnn");
    int status = CALL_REAL(cudnnBackendCreateDescriptor, type, descriptor);
    if (status == CUDNN_STATUS_SUCCESS) {
        forget(*descriptor);
    }
    return status;
}

int cudnnBackendDestroyDescriptor(void *descriptor) {
    ENTER_LIBRARY("libcudnn");
    forget(descriptor);
    return CALL_REAL(cudnnBackendDestroyDescriptor, descriptor);
}

/* PyTorch gives a convolution's filter this ID. The first dimension of every other tensor is the
 * batch size, or 1. */
enum { FILTER_ID = 'w' };

/* Passes the first dimension of each tensor descriptor, other than a filter's, to the profile as a
 * batch size. This function relies on cuDNN's frontend setting a tensor's dimensions before its
 * ID. */
static void note_batch(const void *descriptor, int name, int64_t count, const void *elements) {
    static const void *tensor;
    static int64_t first_dimension;
    if (name == CUDNN_ATTR_TENSOR_DIMENSIONS && count > 0) {
        tensor = descriptor;
        first_dimension = *(const int64_t *)elements;
    } else if (name == CUDNN_ATTR_TENSOR_UNIQUE_ID && count > 0 && descriptor == tensor &&
               *(const int64_t *)elements != FILTER_ID && first_dimension > 0) {
        shapes_note_batch((uint64_t)first_dimension);
    }
}

int cudnnBackendSetAttribute(void *descriptor, int name, int type, int64_t count,
                             const void *elements) {
    ENTER_LIBRARY("libcudnn");
    int status = CALL_REAL(cudnnBackendSetAttribute, descriptor, name, type, count, elements);
    if (status == CUDNN_STATUS_SUCCESS && elements != NULL && process_mode() != MODE_OFF) {
        process_lock();
        cudnn_packs_note(descriptor, name, count, elements);
        note_batch(descriptor, name, count, elements);
        process_unlock();
    }
    return status;
}

int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t most, int64_t *count,
                             void *elements) {
    ENTER_LIBRARY("libcudnn");
    bool is_watched = (name == CUDNN_ATTR_ENGINEHEUR_RESULTS ||
                       name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) &&
                      most > 0 && elements != NULL && process_manages() && thread.call == NULL &&
                      !IS_CALLED_BY("libcudnn");
    if (is_watched && name == CUDNN_ATTR_ENGINEHEUR_RESULTS &&
        type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        return cudnn_workspace_get_engines(descriptor, most, count, elements);
    }
    int status = CALL_REAL(cudnnBackendGetAttribute, descriptor, name, type, most, count, elements);
    if (is_watched && status == CUDNN_STATUS_SUCCESS && type == CUDNN_TYPE_INT64) {
        cudnn_workspace_offered(*(const int64_t *)elements);
    }
    return status;
}

static void describe(struct library_call *call, void *descriptor) {
    void *workspace = NULL;
    bool has_workspace =
        CALL_REAL(cudnnBackendGetAttribute, descriptor, CUDNN_ATTR_VARIANT_PACK_WORKSPACE,
                  CUDNN_TYPE_VOID_PTR, 1, &(int64_t){0}, &workspace) == CUDNN_STATUS_SUCCESS;
    process_lock();
    const struct cudnn_pack *pack = cudnn_packs_find(descriptor);
    call->bounded = pack != NULL && has_workspace;
    for (int64_t i = 0; pack != NULL && i < pack->pointer_count; i++) {
        library_call_add(call, pack->pointers[i], 0, USES);
        shapes_note_operand(pack->pointers[i]);
    }
    process_unlock();
    call->signature = (uint32_t)hash_mix(call->signature, call->count);
    library_call_add(call, workspace, 0, USES);
    DEBUG("cuDNN runs %s with %zu tensors and workspace %p",
          call->bounded ? "bounded" : "unbounded", call->count - 1,
          call->operands[call->count - 1].address);
}

/* A call from cuDNN itself is not described by its variant pack. cuDNN's legacy calls reach this
 * hook too, and may touch buffers that the variant pack does not list. */
int cudnnBackendExecute(void *handle, void *plan, void *variant_pack) {
    ENTER_LIBRARY("libcudnn");
    cudnn_workspace_chosen();
    struct library_call call;
    library_call_start(&call, SIGNATURE_OF_EXECUTION, SLOT_OF_TENSORS);
    if (process_mode() != MODE_OFF && variant_pack != NULL && thread.call == NULL &&
        !IS_CALLED_BY("libcudnn")) {
        describe(&call, variant_pack);
    }
    return WITHIN(&call, CALL_REAL(cudnnBackendExecute, handle, plan, variant_pack));
}
