/* Tests of the parts of simgpu's driver and stand-in libraries that JAX, cuda.core and llama.cpp
 * need and PyTorch does not. */
#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>

static void *open_by_soname(const char *soname) {
    char path[64];
    snprintf(path, sizeof path, "simgpu/sonames/%s", soname);
    cr_assert_not_null(dlopen(build_path(path), RTLD_NOW), "%s", dlerror());
    return dlopen(soname, RTLD_NOW | RTLD_NOLOAD);
}

#define FIND(soname, name) ((__typeof__(&(name)))dlsym(open_by_soname(soname), #name))
#define BLAS(name) FIND("libcublas.so.13", name)

static void *read_fat_binary(void) {
    static _Alignas(8) char image[MIB];
    FILE *file = fopen(build_path("examples/kernels.fatbin"), "rb");
    cr_assert_not_null(file);
    cr_assert_lt(fread(image, 1, sizeof image, file), sizeof image);
    fclose(file);
    return image;
}

Test(clients, a_fat_binary_loads_and_text_does_not) {
    gpu_start("");
    CUmodule module = NULL;
    EXPECT(cuModuleLoadFatBinary(&module, ".version 7.0"), CUDA_ERROR_INVALID_IMAGE);
    OK(cuModuleLoadFatBinary(&module, read_fat_binary()));
    OK(cuModuleGetFunction(&(CUfunction){NULL}, module, "fill"));
}

Test(clients, a_kernel_has_its_functions_attributes) {
    gpu_start("");
    CUlibrary library = NULL;
    CUkernel kernel = NULL;
    CUfunction function = NULL;
    const CUfunction_attribute version = CU_FUNC_ATTRIBUTE_BINARY_VERSION;
    int value = 0;
    OK(cuLibraryLoadData(&library, read_fat_binary(), NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "fill"));
    OK(cuKernelGetFunction(&function, kernel));
    OK(cuKernelGetAttribute(&value, version, kernel, 0));
    cr_assert_eq(value, 80);
    EXPECT(cuKernelGetAttribute(&value, version, kernel, 1), CUDA_ERROR_INVALID_DEVICE);
    EXPECT(cuKernelGetAttribute(&value, version, (CUkernel)function, 0), CUDA_ERROR_INVALID_HANDLE);
}

Test(clients, a_call_that_is_not_simulated_is_found_and_refuses) {
    gpu_start("");
    __typeof__(&cuGreenCtxDestroy) destroy = NULL;
    OK(cuGetProcAddress_v2("cuGreenCtxDestroy", (void **)&destroy, 12040, 0, NULL));
    EXPECT(destroy(NULL), CUDA_ERROR_NOT_SUPPORTED);
}

Test(clients, the_stand_ins_are_found_under_nvidias_sonames) {
    gpu_start("");
    cublasLtHandle_t handle = NULL;
    cr_assert_eq(FIND("libcublasLt.so.13", cublasLtCreate)(&handle), CUBLAS_STATUS_SUCCESS);
    cr_assert_eq(FIND("libcublasLt.so.13", cublasLtDestroy)(handle), CUBLAS_STATUS_SUCCESS);
    cr_assert_not_null(dlsym(open_by_soname("libcudnn.so.9"), "cudnnCreate"));
    cr_assert_str_eq(BLAS(cublasGetStatusString)(CUBLAS_STATUS_NOT_SUPPORTED),
                     "simgpu does not simulate this call");
}

/* The result is -1.5 x (2 x 3) + 2^-15 x 32768 = -8, where 2^-15 is subnormal in half precision. */
Test(clients, a_product_in_half_precision_takes_half_precision_scalars) {
    gpu_start("");
    uint16_t numbers[] = {0x4000, 0x4200, 0x7800};
    const uint16_t alpha = 0xbe00;
    const uint16_t beta = 0x0200;
    uint16_t *device = (uint16_t *)gpu_alloc(sizeof numbers);
    cublasHandle_t handle = NULL;
    OK(cuMemcpyHtoD_v2((CUdeviceptr)device, numbers, sizeof numbers));
    cr_assert_eq(BLAS(cublasCreate_v2)(&handle), CUBLAS_STATUS_SUCCESS);
    for (int is_half = 0; is_half < 2; is_half++) {
        cudaDataType type = is_half ? CUDA_R_16F : CUDA_R_16BF;
        cr_assert_eq(BLAS(cublasGemmEx)(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &alpha, device,
                                        type, 1, device + 1, type, 1, &beta, device + 2, type, 1,
                                        CUBLAS_COMPUTE_16F, CUBLAS_GEMM_DEFAULT),
                     is_half ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED);
    }
    OK(cuMemcpyDtoH_v2(numbers, (CUdeviceptr)device, sizeof numbers));
    cr_assert_eq(numbers[2], 0xc800, "expected -8 (0xc800), but got %#x", numbers[2]);
    BLAS(cublasDestroy_v2)(handle);
}

static CUgraph capture_additions(CUdeviceptr address, uint32_t word, int count) {
    CUstream stream = gpu_stream();
    CUgraph graph = NULL;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    for (int i = 0; i < count; i++) {
        OK(gpu_add(MIX, address, 4, word, stream));
    }
    OK(cuStreamEndCapture(stream, &graph));
    return graph;
}

Test(clients, the_runtime_updates_an_instance_from_a_graph_of_the_same_shape) {
    gpu_start("");
    __typeof__(&cudaGraphExecUpdate) update = FIND("libcudart.so.13", cudaGraphExecUpdate);
    CUdeviceptr address = gpu_filled(4, 0);
    CUgraphExec exec = NULL;
    cudaGraphExecUpdateResultInfo info;
    OK(cuGraphInstantiateWithFlags(&exec, capture_additions(address, 1, 1), 0));
    cr_assert_eq(update(exec, capture_additions(address, 5, 2), &info),
                 cudaErrorGraphExecUpdateFailure);
    cr_assert_eq(info.result, cudaGraphExecUpdateErrorTopologyChanged);
    cr_assert_eq(update(exec, capture_additions(address, 7, 1), &info), cudaSuccess);
    OK(cuGraphLaunch(exec, NULL));
    cr_assert(gpu_holds(address, 4, 7));
}
