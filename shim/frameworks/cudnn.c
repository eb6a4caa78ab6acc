/* cuDNN's backend API, by which PyTorch runs convolutions and attention. An execution's variant
 * pack has a pointer to each of its tensors, and its workspace. */
#include "core/text.h"
#include "shim/frameworks/cudnn_api.h"
#include "shim/frameworks/cudnn_packs.h"
#include "shim/frameworks/library_call.h"
#include "shim/process/process.h"

#define REAL_DNN(symbol) REAL_IN("libcudnn", symbol)
#define CALL_REAL(symbol, ...)                                           \
    ({                                                                   \
        __typeof__(&(symbol)) real = REAL_DNN(symbol);                   \
        real != NULL ? real(__VA_ARGS__) : CUDNN_STATUS_NOT_INITIALIZED; \
    })

enum { EXECUTION_SIGNATURE = 0x6f00, SLOT_OF_TENSORS = SLOT_OF_OPERANDS - MOST_OPERANDS };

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

int cudnnBackendSetAttribute(void *descriptor, int name, int type, int64_t count,
                             const void *elements) {
    ENTER_LIBRARY("libcudnn");
    int status = CALL_REAL(cudnnBackendSetAttribute, descriptor, name, type, count, elements);
    if (status == CUDNN_STATUS_SUCCESS && elements != NULL && process_mode() != MODE_OFF) {
        process_lock();
        cudnn_packs_note(descriptor, name, count, elements);
        process_unlock();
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
    }
    process_unlock();
    call->signature = (uint32_t)hash_mix(call->signature, call->count);
    library_call_add(call, workspace, 0, USES);
    DEBUG("cuDNN runs %s with %zu tensors and workspace %p",
          call->bounded ? "bounded" : "unbounded", call->count - 1,
          call->operands[call->count - 1].address);
}

/* cuDNN's older calls run through it too, and may pass more than a pack shows. */
int cudnnBackendExecute(void *handle, void *plan, void *variant_pack) {
    ENTER_LIBRARY("libcudnn");
    struct library_call call;
    library_call_start(&call, EXECUTION_SIGNATURE, SLOT_OF_TENSORS);
    if (process_mode() != MODE_OFF && variant_pack != NULL && thread.call == NULL &&
        !IS_CALLED_BY("libcudnn")) {
        describe(&call, variant_pack);
    }
    return WITHIN(&call, CALL_REAL(cudnnBackendExecute, handle, plan, variant_pack));
}
