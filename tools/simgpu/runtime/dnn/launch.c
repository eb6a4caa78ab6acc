/* Builds the operand list of a cuDNN stand-in kernel, and launches the kernel. */
#include "dnn.h"
#include "simgpu_gemm.h"

#include <pthread.h>
#include <sys/param.h>

static CUkernel timed_kernel;

static void load_kernel(void) {
    CUlibrary library = NULL;
    DRIVER(cuLibraryLoadData)(&library, SIMGPU_GEMM_IMAGE, NULL, NULL, 0, NULL, NULL, 0);
    DRIVER(cuLibraryGetKernel)(&timed_kernel, library, SIMGPU_DNN_KERNEL);
}

/* Overlapping operands with the same access are merged, so that their bytes count once. Queries,
 * keys and values are often interleaved in one tensor. If the list is full, the count still grows,
 * and dnn_launch then refuses the kernel. */
void dnn_add(struct simgpu_dnn *kernel, const void *address, uint64_t size_bytes,
             enum simgpu_access access, unsigned crossings) {
    uint64_t start = (uint64_t)address;
    if (address == NULL || size_bytes == 0) {
        return;
    }
    for (size_t i = 0; i < MIN(kernel->count, SIMGPU_DNN_OPERANDS); i++) {
        struct simgpu_operand *other = &kernel->operands[i];
        uint64_t low = MIN(start, ~other->hidden_address);
        uint64_t high = MAX(start + size_bytes, ~other->hidden_address + other->size_bytes);
        if (other->access == access && high - low < size_bytes + other->size_bytes) {
            *other =
                (struct simgpu_operand){~low, high - low, access, MAX(crossings, other->crossings)};
            return;
        }
    }
    if (kernel->count < SIMGPU_DNN_OPERANDS) {
        kernel->operands[kernel->count] =
            (struct simgpu_operand){~start, size_bytes, access, crossings};
    }
    kernel->count++;
}

void dnn_read(struct simgpu_dnn *kernel, const struct dnn_tensor *tensor, const void *address) {
    dnn_add(kernel, address, dnn_span_bytes(tensor), SIMGPU_READS, 1);
}

void dnn_write(struct simgpu_dnn *kernel, const struct dnn_tensor *tensor, const void *address,
               const void *beta) {
    if (tensor == NULL) {
        return;
    }
    bool blends = beta != NULL && (tensor->type == CUDNN_DATA_DOUBLE ? *(const double *)beta != 0
                                                                     : *(const float *)beta != 0);
    dnn_add(kernel, address, dnn_span_bytes(tensor),
            blends || dnn_has_gaps(tensor) ? SIMGPU_UPDATES : SIMGPU_REPLACES, 1);
}

int dnn_launch(const struct dnn_handle *handle, const struct simgpu_dnn *kernel) {
    enum { BLOCKS = 1024, THREADS = 256 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    DNN_REQUIRE(handle != NULL);
    if (kernel->count > SIMGPU_DNN_OPERANDS) {
        return CUDNN_STATUS_NOT_SUPPORTED;
    }
    if (runtime_use_context() != CUDA_SUCCESS) {
        return CUDNN_STATUS_NOT_INITIALIZED;
    }
    pthread_once(&once, load_kernel);
    struct simgpu_dnn parameter = *kernel;
    const char *shows = getenv("SIMGPU_BLAS_SHOWS");
    for (size_t i = 0; i < MIN(kernel->count, DNN_COUNT(kernel->shown_addresses)); i++) {
        parameter.shown_addresses[i] =
            shows != NULL && shows[0] == '1' ? ~kernel->operands[i].hidden_address : 0;
    }
    CUresult result = DRIVER(cuLaunchKernel)((CUfunction)timed_kernel, BLOCKS, 1, 1, THREADS, 1, 1,
                                             0, handle->stream, (void *[]){&parameter}, NULL);
    return result == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
}
