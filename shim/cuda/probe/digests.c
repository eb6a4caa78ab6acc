#include "shim/cuda/probe/digests.h"
#include "shim/cuda/kernels/digest_kernel.h"

enum { PIECES = 2, PIECE_WORDS = DIGEST_PIECE_BYTES / 4 };

/* As in a real run, the kernel writes its digests straight to pinned memory. */
struct trial_memory {
    struct digest digests[PIECES];
    uint32_t words[PIECES][PIECE_WORDS];
};

static CUresult run_kernel(CUdeviceptr page, const struct digest_key *key,
                           struct trial_memory *memory) {
    CUfunction kernel = NULL;
    CUdeviceptr device_key = 0;
    CUresult result = digest_kernel_load(&kernel);
    result = result ?: REAL(cuMemAlloc_v2)(&device_key, sizeof *key);
    result = result ?: REAL(cuMemcpyHtoD_v2)(device_key, key, sizeof *key);
    result = result ?: REAL(cuMemcpyHtoD_v2)(page, memory->words, sizeof memory->words);
    result = result
                 ?: digest_kernel_launch(kernel, &(struct digest_job){.address = page}, 1,
                                         sizeof memory->words, device_key, memory->digests, NULL);
    return result ?: REAL(cuCtxSynchronize)();
}

CUresult digests_try(CUdeviceptr page) {
    const struct digest_key *key = digest_kernel_key();
    struct trial_memory *memory = NULL;
    CUresult result = key != NULL ? REAL(cuMemHostAlloc)((void **)&memory, sizeof *memory,
                                                         CU_MEMHOSTALLOC_DEVICEMAP)
                                  : CUDA_ERROR_OPERATING_SYSTEM;
    if (result != CUDA_SUCCESS) {
        return result;
    }
    for (size_t piece = 0; piece < PIECES; piece++) {
        for (size_t i = 0; i < PIECE_WORDS; i++) {
            memory->words[piece][i] = (uint32_t)hash_mix(piece + 1, i);
        }
    }
    result = run_kernel(page, key, memory);
    for (size_t piece = 0; piece < PIECES && result == CUDA_SUCCESS; piece++) {
        struct digest expected = digest_kernel_expected(key, memory->words[piece]);
        result = digests_differ(&memory->digests[piece], &expected) ? CUDA_ERROR_UNKNOWN : result;
    }
    return result;
}
