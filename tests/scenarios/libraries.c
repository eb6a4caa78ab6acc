/* Tests of how calls reach the right cuBLAS through the shim, and of which memory stays mapped for
 * those calls. */
#include "tests/scenarios/scenario.h"

#include <cublas_api.h>
#include <dlfcn.h>

static CUdeviceptr matrix;
static struct mix_args arguments;

static void start_under_pressure(const char *variables) {
    gpu_configure(variables);
    gpu_start(SMALL);
    matrix = gpu_filled(2 * PAGE, 0);
    push_everything_out();
    arguments = (struct mix_args){(uint32_t *)matrix, NULL, 1, 1, 1, 1};
}

static void *find(const char *library, const char *symbol) {
    void *handle = dlopen(build_path(library), RTLD_NOW);
    cr_assert_not_null(handle, "%s", dlerror());
    return dlsym(handle, symbol);
}

static bool all_were_bounded(void) {
    static char text[1 << 18];
    gpu_read_report(text, sizeof text);
    return strstr(text, "\"unbounded_launches\": 0,") != NULL;
}

static int multiply_in(const char *client) {
    int (*multiply)(void *, void *, float *) = find(client, "client_multiply");
    return multiply(gpu_kernel(MIX), &arguments, (float *)matrix);
}

static int multiply_by_dlsym(const char *library, CUdeviceptr operand) {
    __typeof__(&cublasSgemm_v2) multiply = find(library, "cublasSgemm_v2");
    float *one = (float *)operand;
    return multiply((cublasHandle_t)gpu_kernel(MIX), CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1,
                    (float *)&arguments, one, 1, one, 1, NULL, one, 1);
}

Test(libraries, each_caller_reaches_the_version_that_it_was_linked_to) {
    start_under_pressure("");
    for (int i = 0; i < 2; i++) {
        cr_assert_eq(multiply_in("tests/blas12/client.so"), 12);
        cr_assert_eq(multiply_in("tests/blas13/client.so"), 13);
    }
    cr_assert(all_were_bounded());
}

Test(libraries, a_product_that_is_found_by_dlsym_is_bounded_and_of_that_version) {
    start_under_pressure("");
    for (int i = 0; i < 2; i++) {
        cr_assert_eq(multiply_by_dlsym("tests/blas13/libcublas.so.13", matrix), 13);
        cr_assert_eq(multiply_by_dlsym("tests/blas12/libcublas.so.12", matrix), 12);
    }
    cr_assert_eq(multiply_in("tests/blas13/client.so"), 13);
    cr_assert(all_were_bounded());
    OK(gpu_launch(MIX, &arguments, NULL));
    cr_assert_not(all_were_bounded(), "outside the call, the kernel is not vetted");
}

/* simgpu faults a kernel that touches an unmapped page, so the page after the operand must be
 * mapped too. */
Test(libraries, on_blackwell_a_product_may_read_a_little_past_its_operand) {
    start_under_pressure("SIMGPU_PROFILE=rtx5090");
    CUdeviceptr last_word = matrix + PAGE - sizeof(uint32_t);
    arguments.to = (uint32_t *)last_word;
    arguments.words = 128 * KIB / sizeof(uint32_t);
    cr_assert_eq(multiply_by_dlsym("tests/blas13/libcublas.so.13", last_word), 13);
    OK(cuCtxSynchronize());
    cr_assert(all_were_bounded());
}

Test(libraries, a_kernel_that_the_user_vetted_may_index_a_little_past_its_tensor) {
    gpu_start(SMALL "MEMSHIM_VETTED=" MIX ":reach=4608");
    CUdeviceptr tensors = gpu_alloc(2 * PAGE);
    gpu_tensor_event(tensors, PAGE - 512);
    gpu_tensor_event(tensors + PAGE - 512, PAGE + 512);
    OK(cuMemsetD8_v2(tensors, 0, 2 * PAGE));
    push_everything_out();
    OK(gpu_add(MIX, tensors, PAGE + 4 * KIB, 1, NULL));
    cr_assert(gpu_holds(tensors, PAGE + 4 * KIB, 1));
}
