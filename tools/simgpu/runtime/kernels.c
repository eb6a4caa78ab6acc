/* The runtime calls that nvcc's generated code makes to register and launch kernels, and the
 * queries about kernels. A fat binary is loaded into the driver when one of its kernels is first
 * used. */
#include "runtime.h"

#include <pthread.h>
#include <uthash.h>

struct binary {
    const void *image;
    CUlibrary library;
};

struct kernel {
    const void *host_stub;
    const char *name;
    struct binary *binary;
    CUkernel handle;
    UT_hash_handle hh;
};

struct shape {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel *kernels;
static _Thread_local struct shape pushed;

/* These names are the ABI between nvcc's output and the runtime. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */

EXPORTED void **__cudaRegisterFatBinary(void *image) {
    struct binary *binary = calloc(1, sizeof *binary);
    if (binary != NULL) {
        binary->image = image;
    }
    return (void **)binary;
}

EXPORTED void __cudaRegisterFunction(void **binary, const char *host_stub, char *device_function,
                                     const char *name) {
    (void)device_function;
    struct kernel *kernel = binary != NULL ? calloc(1, sizeof *kernel) : NULL;
    if (kernel != NULL) {
        *kernel = (struct kernel){
            .host_stub = host_stub, .name = name, .binary = (struct binary *)binary};
        pthread_mutex_lock(&lock);
        HASH_ADD_PTR(kernels, host_stub, kernel);
        pthread_mutex_unlock(&lock);
    }
}

/* These do nothing, but must be defined so that the real runtime is never given the stand-in's
 * handles. Device variables are not simulated, and binaries stay registered until the process
 * exits. */
EXPORTED void __cudaRegisterVar(void) {
}

EXPORTED void __cudaRegisterFatBinaryEnd(void) {
}

EXPORTED void __cudaUnregisterFatBinary(void) {
}

EXPORTED unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                              cudaStream_t stream) {
    pushed = (struct shape){grid, block, shared_bytes, stream};
    return 0;
}

EXPORTED cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                                cudaStream_t *stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

/* Returns the host stub as the handle. Loading is deferred to the launch, which can report an
 * error. */
EXPORTED cudaError_t __cudaGetKernel(const void **handle, const void *host_stub) {
    *handle = host_stub;
    return cudaSuccess;
}

EXPORTED cudaError_t __cudaLaunchKernel(const void *handle, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
    return cudaLaunchKernel(handle, grid, block, arguments, shared_bytes, stream);
}

/* NOLINTEND(bugprone-reserved-identifier) */

/* Returns the kernel for a host stub, and loads it on first use. Returns NULL if the kernel cannot
 * be loaded, and the driver then refuses the NULL handle. */
static CUkernel kernel_of(const void *host_stub) {
    struct kernel *kernel = NULL;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(kernels, &host_stub, kernel);
    if (kernel != NULL && kernel->binary->library == NULL) {
        DRIVER(cuLibraryLoadData)
        (&kernel->binary->library, kernel->binary->image, NULL, NULL, 0, NULL, NULL, 0);
    }
    if (kernel != NULL && kernel->handle == NULL) {
        DRIVER(cuLibraryGetKernel)(&kernel->handle, kernel->binary->library, kernel->name);
    }
    CUkernel handle = kernel != NULL ? kernel->handle : NULL;
    pthread_mutex_unlock(&lock);
    return handle;
}

static CUfunction function_of(const void *host_stub) {
    CUfunction function = NULL;
    DRIVER(cuKernelGetFunction)(&function, kernel_of(host_stub));
    return function;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *host_stub) {
    return WITH_CONTEXT(DRIVER(cuKernelGetFunction)(function, kernel_of(host_stub)));
}

cudaError_t cudaLaunchKernel(const void *host_stub, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    return WITH_CONTEXT(DRIVER(cuLaunchKernel)((CUfunction)kernel_of(host_stub), grid.x, grid.y,
                                               grid.z, block.x, block.y, block.z,
                                               (unsigned)shared_bytes, stream, arguments, NULL));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *from, const void *host_stub,
                                void **arguments) {
    CUlaunchConfig config = {from->gridDim.x,
                             from->gridDim.y,
                             from->gridDim.z,
                             from->blockDim.x,
                             from->blockDim.y,
                             from->blockDim.z,
                             (unsigned)from->dynamicSmemBytes,
                             from->stream,
                             (CUlaunchAttribute *)from->attrs,
                             from->numAttrs};
    return WITH_CONTEXT(
        DRIVER(cuLaunchKernelEx)(&config, (CUfunction)kernel_of(host_stub), arguments, NULL));
}

static CUresult get_attributes(struct cudaFuncAttributes *out, CUfunction function) {
    __typeof__(&cuFuncGetAttribute) get = DRIVER(cuFuncGetAttribute);
    *out = (struct cudaFuncAttributes){0};
    get(&out->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
    get(&out->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function);
    get(&out->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
    get(&out->maxDynamicSharedSizeBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
    return get(&out->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *host_stub) {
    return WITH_CONTEXT(get_attributes(attributes, function_of(host_stub)));
}

cudaError_t cudaFuncSetAttribute(const void *host_stub, enum cudaFuncAttribute attribute,
                                 int value) {
    return WITH_CONTEXT(
        DRIVER(cuFuncSetAttribute)(function_of(host_stub), (CUfunction_attribute)attribute, value));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *host_stub,
                                                          int threads, size_t shared_bytes) {
    return WITH_CONTEXT(DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor)(
        blocks, function_of(host_stub), threads, shared_bytes));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks,
                                                                   const void *host_stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
    (void)flags;
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, host_stub, threads, shared_bytes);
}
