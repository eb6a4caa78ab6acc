/* The doctor's checks of kernels: which operations work on host pages, whether the driver reports a
 * kernel's name and parameter layout, and whether cuBLAS stays inside its operands. These checks
 * run without libmemshim.so preloaded. */
#include "shim/cuda/probe/access.h"
#include "shim/cuda/probe/digests.h"
#include "tools/doctor/probe.h"

#include <stdio.h>
#include <string.h>

/* The float checks use BLOCKS * THREADS = 256 threads, because repeatedly adding 1 in bf16 is exact
 * only up to 256. */
enum { TALLIES = 4096, BLOCKS = 8, THREADS = 32 };

static void atomics(void) {
    CUdeviceptr page = probe_memory(TIER_HOST, page_bytes);
    probe_launch("tally", page, TALLIES * sizeof(uint32_t), 1, NULL);
    probe_expect(page, sizeof(uint32_t), TALLIES);
}

/* Runs the PTX statements `update` in each of 256 threads on a new host page, and expects the
 * page's first word to equal `result`. Does nothing on a GPU older than `architecture`. */
static void expect_update(int architecture, const char *update, uint32_t operand, uint32_t result) {
    if (10 * probe_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < architecture) {
        return;
    }
    char text[1024];
    snprintf(text, sizeof text,
             ".version 7.8\n.target sm_%d\n.address_size 64\n"
             ".visible .entry update(.param .u64 word, .param .u32 operand) {\n"
             "    .reg .b64 %%word;\n    .reg .b32 %%operand, %%old;\n    .reg .pred %%won;\n"
             "    ld.param.u64 %%word, [word];\n    ld.param.u32 %%operand, [operand];\n"
             "    %s\n    ret;\n}\n",
             architecture, update);
    CUmodule module = NULL;
    CUfunction function = NULL;
    CUdeviceptr page = probe_memory(TIER_HOST, page_bytes);
    OK(cuModuleLoadData(&module, text));
    OK(cuModuleGetFunction(&function, module, "update"));
    OK(cuLaunchKernel(function, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){&page, &operand},
                      NULL));
    probe_expect(page, sizeof(uint32_t), result);
}

/* In the first three cases, each thread adds 1.0 and the sum must be 256.0, in f32, f16x2 and
 * bf16x2. The last case tests compare-and-swap, with which older GPUs add 16-bit floats: exactly
 * one thread must win the swap and add 1.0. */
static void float_atomics(void) {
    expect_update(50, "red.global.add.f32 [%word], %operand;", 0x3f800000, 0x43800000);
    expect_update(60, "red.global.add.noftz.f16x2 [%word], %operand;", 0x3c003c00, 0x5c005c00);
    expect_update(90, "red.global.add.noftz.bf16x2 [%word], %operand;", 0x3f803f80, 0x43804380);
    expect_update(50,
                  "atom.global.cas.b32 %old, [%word+4], 0, 1; setp.eq.u32 %won, %old, 0; "
                  "@%won red.global.add.f32 [%word], %operand;",
                  0x3f800000, 0x3f800000);
}

static void tma(void) {
    if (probe_attribute(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED) == 0) {
        probe_end(PROBE_SKIPPED, "this card has no TMA");
    }
    CUdeviceptr page = probe_memory(TIER_HOST, page_bytes);
    probe_copy(page, 0, 16, 6, NULL);
    probe_check(access_by_tma(page, page + page_bytes / 2), "launching the TMA kernel");
    probe_expect(page + page_bytes / 2, 16, 6);
}

static void digests(void) {
    probe_check(digests_try(probe_memory(TIER_DEVICE, page_bytes)),
                "comparing the GPU's digests with the CPU's");
}

static void parameter_layouts(void) {
    size_t offset = 0;
    size_t size_bytes = 0;
    probe_check(REAL(cuFuncGetParamInfo)(probe_kernel("add"), 0, &offset, &size_bytes),
                "cuFuncGetParamInfo");
    if (size_bytes != sizeof(struct words_args) ||
        REAL(cuFuncGetParamInfo)(probe_kernel("add"), 1, &offset, &size_bytes) !=
            CUDA_ERROR_INVALID_VALUE) {
        probe_end(PROBE_FAILED, "the driver reported the wrong parameter layout for a kernel");
    }
}

/* The CUDA runtime passes a CUkernel where the driver API takes a CUfunction. memshim cannot
 * distinguish the two handles, so it tries the cuFunc queries first and falls back to the cuKernel
 * queries. On a CUkernel, the cuFunc queries must therefore either fail or give the right
 * answer. */
static void library_kernels(void) {
    CUlibrary library = NULL;
    CUkernel kernel = NULL;
    const char *name = NULL;
    size_t offset = 0;
    size_t size_bytes = 0;
    OK(cuLibraryLoadFromFile(&library, probe_kernels_path(), NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "add"));
    bool is_function = REAL(cuFuncGetName)(&name, (CUfunction)kernel) == CUDA_SUCCESS;
    probe_check(is_function ? CUDA_SUCCESS : REAL(cuKernelGetName)(&name, kernel),
                "cuKernelGetName");
    is_function = is_function && REAL(cuFuncGetParamInfo)((CUfunction)kernel, 0, &offset,
                                                          &size_bytes) == CUDA_SUCCESS;
    probe_check(is_function ? CUDA_SUCCESS
                            : REAL(cuKernelGetParamInfo)(kernel, 0, &offset, &size_bytes),
                "cuKernelGetParamInfo");
    if (name == NULL || strcmp(name, "add") != 0 || size_bytes != sizeof(struct words_args) ||
        (is_function ? REAL(cuFuncGetParamInfo)((CUfunction)kernel, 1, &offset, &size_bytes)
                     : REAL(cuKernelGetParamInfo)(kernel, 1, &offset, &size_bytes)) !=
            CUDA_ERROR_INVALID_VALUE) {
        probe_end(PROBE_FAILED,
                  "the driver reported the wrong name or parameter layout for a kernel");
    }
}

/* Each matrix ends exactly at the end of its mapping, and the next page is unmapped. If cuBLAS
 * accesses memory past the end of a matrix, the kernel faults and the check fails. */
static void blas_stays_inside(void) {
    static const int sides[] = {1, 7, 24, 129, 1000, 1023};
    if (!blas_start()) {
        probe_end(PROBE_SKIPPED, NO_BLAS);
    }
    CUdeviceptr ends[3];
    for (size_t i = 0; i < COUNT(ends); i++) {
        ends[i] = probe_reserve(2 * page_bytes) + page_bytes;
        probe_map(ends[i] - page_bytes, page_bytes, probe_frame(TIER_DEVICE, page_bytes));
        OK(cuMemsetD8_v2(ends[i] - page_bytes, 0, page_bytes));
    }
    for (size_t i = 0; i < COUNT(sides); i++) {
        size_t size_bytes = (size_t)sides[i] * (size_t)sides[i] * 2;
        blas_multiply(ends[0] - size_bytes, ends[1] - size_bytes, ends[2] - size_bytes, sides[i]);
        OK(cuCtxSynchronize());
    }
}

const struct check kernel_checks[] = {
    {"atomics", atomics},
    {"float_atomics", float_atomics},
    {"tma", tma},
    {"digests", digests},
    {"parameter_layouts", parameter_layouts},
    {"library_kernels", library_kernels},
    {"blas_stays_inside", blas_stays_inside},
    {NULL, NULL},
};
