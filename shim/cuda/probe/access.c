#include "shim/cuda/probe/access.h"

#include <stdio.h>

/* The kernel polls its barrier a limited number of times, so a load that never completes cannot
 * hang the kernel. */
static const char tma_format[] =
    ".version %s\n"
    ".target sm_90\n"
    ".address_size 64\n"
    ".visible .entry probe(.param .align 64 .b8 from[128], .param .align 64 .b8 to[128]) {\n"
    "    .shared .align 128 .b8 tile[16];\n"
    "    .shared .align 8 .b64 barrier;\n"
    "    .reg .b64 %%from, %%to, %%state;\n"
    "    .reg .b32 %%zero, %%tries;\n"
    "    .reg .pred %%landed, %%again;\n"
    "    mov.b64 %%from, from;\n"
    "    cvta.param.u64 %%from, %%from;\n"
    "    mov.b64 %%to, to;\n"
    "    cvta.param.u64 %%to, %%to;\n"
    "    mov.b32 %%zero, 0;\n"
    "    mov.b32 %%tries, 0;\n"
    "    mbarrier.init.shared.b64 [barrier], 1;\n"
    "    fence.proxy.async;\n"
    "    mbarrier.arrive.expect_tx.shared.b64 %%state, [barrier], 16;\n"
    "    cp.async.bulk.tensor.1d.shared::%s.global.mbarrier::complete_tx::bytes [tile], "
    "[%%from, {%%zero}], [barrier];\n"
    "wait:\n"
    "    mbarrier.test_wait.shared.b64 %%landed, [barrier], %%state;\n"
    "    add.u32 %%tries, %%tries, 1;\n"
    "    setp.lt.and.u32 %%again, %%tries, 10000000, !%%landed;\n"
    "    @%%again bra wait;\n"
    "    fence.proxy.async;\n"
    "    cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%%to, {%%zero}], [tile];\n"
    "    cp.async.bulk.commit_group;\n"
    "    cp.async.bulk.wait_group 0;\n"
    "    ret;\n"
    "}\n";

static CUresult describe(CUtensorMap *map, uint64_t address) {
    return REAL(cuTensorMapEncodeTiled)(map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 1, (void *)address,
                                        (cuuint64_t[]){64}, (cuuint64_t[]){256}, (cuuint32_t[]){4},
                                        (cuuint32_t[]){1}, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                        CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

/* On some Blackwell cards, a load into `shared::cluster` makes the driver reserve gigabytes of
 * memory, so those cards use `shared::cta`. That form needs PTX 8.6, which the oldest drivers for
 * Hopper do not accept, so Hopper uses `shared::cluster`. */
CUresult access_by_tma(uint64_t from, uint64_t to) {
    CUdevice device = 0;
    REAL(cuCtxGetDevice)(&device);
    bool is_blackwell = driver_architecture(device) >= 100;
    char tma_kernel[sizeof tma_format + 16];
    snprintf(tma_kernel, sizeof tma_kernel, tma_format, is_blackwell ? "8.6" : "8.0",
             is_blackwell ? "cta" : "cluster");
    CUmodule module = NULL;
    CUfunction function = NULL;
    CUtensorMap maps[2];
    CUresult result = REAL(cuModuleLoadData)(&module, tma_kernel);
    result =
        result != CUDA_SUCCESS ? result : REAL(cuModuleGetFunction)(&function, module, "probe");
    result = result != CUDA_SUCCESS ? result : describe(&maps[0], from);
    result = result != CUDA_SUCCESS ? result : describe(&maps[1], to);
    return result != CUDA_SUCCESS ? result
                                  : REAL(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, NULL,
                                                         (void *[]){&maps[0], &maps[1]}, NULL);
}
