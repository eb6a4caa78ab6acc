/* Tests of the three ways in which a program finds driver functions: dynamic linking, dlsym and
 * cuGetProcAddress. */
#include "tests/scenarios/scenario.h"

#include <dlfcn.h>
#include <string.h>

static void *look_up(const char *name, int version, cuuint64_t flags) {
    void *function = NULL;
    OK(cuGetProcAddress_v2(name, &function, version, flags, NULL));
    return function;
}

static bool is_in_shim(const void *function) {
    Dl_info info;
    return dladdr(function, &info) != 0 && strstr(info.dli_fname, "libmemshim") != NULL;
}

/* Another project met this case: see nvshare's issue 11. */
Test(lookup, every_resolver_gives_a_managed_allocation) {
    gpu_start(SMALL "SIMGPU_MEMORY=16MiB");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *by_old_form = NULL;
    void *by_looked_up_lookup = NULL;
    OK(((__typeof__(&cuGetProcAddress))dlsym(driver, "cuGetProcAddress"))("cuMemAlloc",
                                                                          &by_old_form, 11030, 0));
    OK(((__typeof__(&cuGetProcAddress_v2))look_up("cuGetProcAddress", 12000, 0))(
        "cuMemAlloc", &by_looked_up_lookup, 12000, 0, NULL));
    __typeof__(&cuMemAlloc_v2) routes[] = {cuMemAlloc_v2,
                                           dlsym(driver, "cuMemAlloc_v2"),
                                           dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"),
                                           look_up("cuMemAlloc", 12020, 0),
                                           by_old_form,
                                           by_looked_up_lookup};
    for (size_t i = 0; i < COUNT(routes); i++) {
        CUdeviceptr address = 0;
        OK(routes[i](&address, 32 * MIB));
        OK(cuMemFree_v2(address));
    }
}

/* Another project met this case: see HAMi-core's issue 57. */
Test(lookup, a_wrapper_has_the_abi_that_the_driver_would_give) {
    gpu_start(CUDA_13);
    cr_assert_eq(look_up("cuGetProcAddress", 11080, 0), cuGetProcAddress);
    cr_assert_eq(look_up("cuGetProcAddress", 12060, 0), cuGetProcAddress_v2);
    cr_assert_eq(look_up("cuCtxSynchronize", 12090, 0), cuCtxSynchronize);
    cr_assert_eq(look_up("cuCtxSynchronize", 13020, 0), cuCtxSynchronize_v2);
    cr_assert_eq(look_up("cuMemcpyBatchAsync", 12080, 0), cuMemcpyBatchAsync);
    cr_assert_eq(look_up("cuMemcpyBatchAsync", 13000, 2), cuMemcpyBatchAsync_v2_ptsz);
    cr_assert_eq(look_up("cuMemcpyHtoD", 11080, 2), cuMemcpyHtoD_v2_ptds);
    cr_assert_eq(look_up("cuLaunchKernel", 12000, 1), cuLaunchKernel);
    cr_assert_eq(look_up("cuLaunchKernel", 12000, 2), cuLaunchKernel_ptsz);
    cr_assert(is_in_shim(look_up("cuLaunchKernel", 12000, 2)));
    cr_assert_null(look_up("cuMemcpyBatchAsync", 12000, 0));
    cr_assert_null(look_up("", 0, 0));
}

/* Another project met this case: see HAMi-core's pull request 215. */
Test(lookup, other_names_are_left_alone) {
    gpu_start("");
    cr_assert_null(dlsym(RTLD_DEFAULT, "cudnnCreate"));
    cr_assert_null(dlsym(RTLD_DEFAULT, "curl_easy_init"));
    cr_assert_null(dlsym(RTLD_DEFAULT, "cuFileRead"));
    cr_assert_not_null(dlerror());

    cr_assert_not(is_in_shim(look_up("cuDeviceGetName", 12000, 0)));
}

Test(lookup, a_hook_is_hidden_if_the_driver_lacks_the_call) {
    gpu_start(CUDA_13);
    cr_assert_null(dlsym(RTLD_DEFAULT, "cuLaunchGrid"));
}

Test(lookup, off_hands_out_the_drivers_own_functions) {
    gpu_start("MEMSHIM_MODE=off");
    cr_assert_not(is_in_shim(look_up("cuMemAlloc", 12000, 0)));
    cr_assert_not(is_in_shim(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2")));
}

Test(lookup, an_unknown_entry_point_does_not_slip_past_rule_2) {
    gpu_start(SMALL "SIMGPU_DRIVER=13990");
    CUresult (*fill)(CUdeviceptr, uint32_t, CUstream) = look_up("cuStreamFutureFill", 13990, 0);
    CUdeviceptr buffer = gpu_filled(PAGE, 1);
    OK(fill(buffer, 7, gpu_stream()));
    push_everything_out();
    OK(cuCtxSynchronize());
    cr_assert_geq(simgpu_stats().bytes_to_host, PAGE);
    cr_assert(gpu_holds(buffer, 4, 7));
}
