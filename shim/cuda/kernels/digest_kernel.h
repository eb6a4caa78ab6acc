/* memshim's own kernel for hashing pages, at the speed of device memory. It computes one "digest"
 * for each piece of DIGEST_PIECE_BYTES. The pager compares digests to skip copying the pieces that
 * have not changed, and to verify moves (MEMSHIM_VERIFY). One launch takes many pages, since each
 * launch may have to wait for one of the program's kernels to end. For the same reason, the same
 * launch also fills discarded pages with NaNs for verification.
 *
 * The digest is NH, the universal hash of UMAC (Black, Halevi, Krawczyk, Krovetz and Rogaway,
 * 1999). Each 32-bit word is added to the key's word for its position, pairs of the results are
 * multiplied, and the 64-bit products are summed. Four such sums use the key at four offsets. With
 * a random key, the probability that two different pieces have the same digest is no more than one
 * in 2^128. */
#ifndef MEMSHIM_SHIM_CUDA_KERNELS_DIGEST_KERNEL_H
#define MEMSHIM_SHIM_CUDA_KERNELS_DIGEST_KERNEL_H

#include "core/gpu.h"
#include "shim/lookup/driver.h"

/* The key's offset from one sum to the next. */
enum { DIGEST_KEY_SHIFT_WORDS = 1024 };

struct digest_key {
    uint32_t words[DIGEST_PIECE_BYTES / 4 + 3 * DIGEST_KEY_SHIFT_WORDS];
};

/* Returns the key, which is random and stays the same for the life of the process. Returns NULL if
 * the system cannot supply random bytes. */
const struct digest_key *digest_kernel_key(void);
/* Loads the kernel into the current context. This may wait for that context's work. */
CUresult digest_kernel_load(CUfunction *kernel);
/* Launches the kernel for `count` jobs, at most DIGEST_SLOTS. `key` is the device address of a copy
 * of the key. `slots` is pinned memory, in which each slot has one digest for each piece of a page.
 * The kernel's context must be current. */
CUresult digest_kernel_launch(CUfunction kernel, const struct digest_job *jobs, size_t count,
                              uint64_t page_bytes, uint64_t key, struct digest *slots,
                              CUstream stream);
/* Computes one piece's digest on the CPU, as a reference for checking the kernel. */
struct digest digest_kernel_expected(const struct digest_key *key, const uint32_t *piece);

#endif
