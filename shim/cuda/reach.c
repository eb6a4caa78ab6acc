#include "shim/cuda/reach.h"
#include "shim/lookup/driver.h"

#define PATTERN 0x6d656d73U

enum { RESULT_OFFSET = 256 };

/* Loads the first four words of the page with TMA, and stores the first at RESULT_OFFSET.
 * The wait is bounded, so that a load that never lands cannot hang it. */
static const char tma_kernel[] =
    ".version 8.0\n"
    ".target sm_90\n"
    ".address_size 64\n"
    ".visible .entry probe(.param .align 64 .b8 map[128], .param .u64 page) {\n"
    "    .shared .align 128 .b8 tile[16];\n"
    "    .shared .align 8 .b64 barrier;\n"
    "    .reg .b64 %map, %page, %state;\n"
    "    .reg .b32 %zero, %tries, %word;\n"
    "    .reg .pred %landed, %again;\n"
    "    mov.b64 %map, map;\n"
    "    cvta.param.u64 %map, %map;\n"
    "    ld.param.u64 %page, [page];\n"
    "    mov.b32 %zero, 0;\n"
    "    mov.b32 %tries, 0;\n"
    "    mbarrier.init.shared.b64 [barrier], 1;\n"
    "    fence.proxy.async;\n"
    "    mbarrier.arrive.expect_tx.shared.b64 %state, [barrier], 16;\n"
    "    cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], "
    "[%map, {%zero}], [barrier];\n"
    "wait:\n"
    "    mbarrier.test_wait.shared.b64 %landed, [barrier], %state;\n"
    "    add.u32 %tries, %tries, 1;\n"
    "    setp.lt.and.u32 %again, %tries, 10000000, !%landed;\n"
    "    @%again bra wait;\n"
    "    ld.shared.u32 %word, [tile];\n"
    "    st.global.u32 [%page+256], %word;\n"
    "    ret;\n"
    "}\n";

static bool ok(CUresult result) {
    return result == CUDA_SUCCESS;
}

static bool holds_pattern(uint64_t address, CUstream stream) {
    uint32_t word = 0;
    return ok(REAL(cuMemcpyDtoHAsync_v2)(&word, address, sizeof word, stream)) &&
           ok(REAL(cuStreamSynchronize)(stream)) && word == PATTERN;
}

bool reach_by_copy(uint64_t page) {
    CUstream stream = NULL;
    if (!ok(REAL(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING))) {
        return false;
    }
    bool works = ok(REAL(cuMemsetD32Async)(page, PATTERN, RESULT_OFFSET / 4, stream)) &&
                 ok(REAL(cuMemsetD32Async)(page + RESULT_OFFSET, 0, 1, stream)) &&
                 holds_pattern(page, stream);
    REAL(cuStreamSynchronize)(stream);
    REAL(cuStreamDestroy_v2)(stream);
    return works;
}

/* A fault ruins its context, so this runs in one of its own. */
bool reach_by_tma(int device, uint64_t page) {
    CUcontext context = NULL;
    if (!ok(REAL(cuCtxCreate_v2)(&context, 0, device))) {
        return false;
    }
    CUmodule module = NULL;
    CUfunction function = NULL;
    CUtensorMap map;
    bool works =
        ok(REAL(cuModuleLoadData)(&module, tma_kernel)) &&
        ok(REAL(cuModuleGetFunction)(&function, module, "probe")) &&
        ok(REAL(cuTensorMapEncodeTiled)(
            &map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 1, (void *)page,
            (cuuint64_t[]){RESULT_OFFSET / 4}, (cuuint64_t[]){RESULT_OFFSET}, (cuuint32_t[]){4},
            (cuuint32_t[]){1}, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
            CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)) &&
        ok(REAL(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&map, &page},
                                NULL)) &&
        holds_pattern(page + RESULT_OFFSET, NULL);
    INSIST(REAL(cuCtxDestroy_v2)(context));
    return works;
}
