#include "shim/cuda/kernels/digest_kernel.h"
#include "shim/cuda/kernels/copy_kernel.h"

#include <pthread.h>
#include <sys/random.h>

enum { BLOCK_THREADS = 256 };

_Static_assert(DIGEST_PIECE_BYTES == 65536 && DIGEST_KEY_SHIFT_WORDS == 4 * BLOCK_THREADS &&
                   sizeof(struct digest) == 32 && DIGEST_SLOTS == 128,
               "the kernel's text has these numbers");

#define QUAD(name) "{%" name "0, %" name "1, %" name "2, %" name "3}"

#define PAIR(sum, key, i, j)                        \
    "    add.u32 %left, %word" i ", %" key i ";\n"  \
    "    add.u32 %right, %word" j ", %" key j ";\n" \
    "    mad.wide.u32 %" sum ", %left, %right, %" sum ";\n"

#define ADD_PRODUCTS(sum, key) PAIR(sum, key, "0", "1") PAIR(sum, key, "2", "3")

#define MOVE_QUAD(to, from)                                                  \
    "    mov.b32 %" to "0, %" from "0;\n    mov.b32 %" to "1, %" from "1;\n" \
    "    mov.b32 %" to "2, %" from "2;\n    mov.b32 %" to "3, %" from "3;\n"

#define STORE_SUMS(guard, space, address)                                 \
    "    " guard " st." space ".v2.u64 [%" address "], {%sum0, %sum1};\n" \
    "    " guard " st." space ".v2.u64 [%" address "+16], {%sum2, %sum3};\n"

/* A block digests one piece, in 16 rounds of 16 bytes a thread. Each sum's key is one round ahead
 * of the previous sum's. So a round loads key words only for the last sum, and each other sum
 * reuses the words that the next sum had in the round before. The threads' sums are then added by a
 * tree reduction in shared memory.
 *
 * A job is a page's address and the address for its digests. If the second address is 0, the page
 * is filled with one bits, which are a NaN in 64, 32, 16 and 8 bits. */
/* clang-format off */
static const char text[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry memshim_digest(.param .align 8 .b8 jobs[2048], .param .u64 key) {\n"
    "    .shared .align 16 .b8 partial[8192];\n"
    "    .reg .b32 %thread, %piece, %round, %job, %left, %right, %half, %mine, %other;\n"
    "    .reg .b32 %word<4>, %ka<4>, %kb<4>, %kc<4>, %kd<4>;\n"
    "    .reg .b64 %entry, %data, %key, %digest, %sum<4>, %more<4>;\n"
    "    .reg .pred %again, %adds, %is_first, %poisons;\n"
    "    mov.u32 %thread, %tid.x;\n"
    "    mov.u32 %piece, %ctaid.x;\n"
    "    mov.u32 %job, %ctaid.y;\n"
    "    mov.b64 %entry, jobs;\n"
    "    mad.wide.u32 %entry, %job, 16, %entry;\n"
    "    ld.param.u64 %data, [%entry];\n"
    "    ld.param.u64 %digest, [%entry+8];\n"
    "    mad.wide.u32 %data, %piece, 65536, %data;\n"
    "    mad.wide.u32 %data, %thread, 16, %data;\n"
    "    mov.b32 %round, 0;\n"
    "    setp.eq.u64 %poisons, %digest, 0;\n"
    "    @%poisons bra poison;\n"
    "    ld.param.u64 %key, [key];\n"
    "    mad.wide.u32 %key, %thread, 16, %key;\n"
    "    ld.global.nc.v4.u32 " QUAD("ka") ", [%key];\n"
    "    ld.global.nc.v4.u32 " QUAD("kb") ", [%key+4096];\n"
    "    ld.global.nc.v4.u32 " QUAD("kc") ", [%key+8192];\n"
    "    mov.b64 %sum0, 0;\n    mov.b64 %sum1, 0;\n    mov.b64 %sum2, 0;\n    mov.b64 %sum3, 0;\n"
    "next_round:\n"
    "    ld.global.cg.v4.u32 " QUAD("word") ", [%data];\n"
    "    ld.global.nc.v4.u32 " QUAD("kd") ", [%key+12288];\n"
    ADD_PRODUCTS("sum0", "ka")
    ADD_PRODUCTS("sum1", "kb")
    ADD_PRODUCTS("sum2", "kc")
    ADD_PRODUCTS("sum3", "kd")
    MOVE_QUAD("ka", "kb")
    MOVE_QUAD("kb", "kc")
    MOVE_QUAD("kc", "kd")
    "    add.u64 %data, %data, 4096;\n"
    "    add.u64 %key, %key, 4096;\n"
    "    add.u32 %round, %round, 1;\n"
    "    setp.lt.u32 %again, %round, 16;\n"
    "    @%again bra next_round;\n"
    "    mov.u32 %mine, partial;\n"
    "    mad.lo.u32 %mine, %thread, 32, %mine;\n"
    STORE_SUMS("", "shared", "mine")
    "    mov.b32 %half, 128;\n"
    "next_level:\n"
    "    bar.sync 0;\n"
    "    setp.lt.u32 %adds, %thread, %half;\n"
    "    mad.lo.u32 %other, %half, 32, %mine;\n"
    "    @%adds ld.shared.v2.u64 {%more0, %more1}, [%other];\n"
    "    @%adds ld.shared.v2.u64 {%more2, %more3}, [%other+16];\n"
    "    @%adds add.u64 %sum0, %sum0, %more0;\n    @%adds add.u64 %sum1, %sum1, %more1;\n"
    "    @%adds add.u64 %sum2, %sum2, %more2;\n    @%adds add.u64 %sum3, %sum3, %more3;\n"
    STORE_SUMS("@%adds", "shared", "mine")
    "    shr.u32 %half, %half, 1;\n"
    "    setp.ne.u32 %again, %half, 0;\n"
    "    @%again bra next_level;\n"
    "    mad.wide.u32 %digest, %piece, 32, %digest;\n"
    "    setp.eq.u32 %is_first, %thread, 0;\n"
    STORE_SUMS("@%is_first", "global", "digest")
    "    ret;\n"
    "poison:\n"
    "    mov.b64 %sum0, 0xffffffffffffffff;\n"
    "    st.global.v2.u64 [%data], {%sum0, %sum0};\n"
    "    add.u64 %data, %data, 4096;\n"
    "    add.u32 %round, %round, 1;\n"
    "    setp.lt.u32 %again, %round, 16;\n"
    "    @%again bra poison;\n"
    "    ret;\n"
    "}\n";
/* clang-format on */

static struct digest_key process_key;
static bool has_key;

/* getentropy gives at most 256 bytes a call, and no signal can cut it short. */
static void draw_key(void) {
    has_key = true;
    for (size_t done = 0; has_key && done < sizeof process_key; done += 256) {
        has_key = getentropy((char *)&process_key + done, 256) == 0;
    }
}

const struct digest_key *digest_kernel_key(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_key);
    return has_key ? &process_key : NULL;
}

CUresult digest_kernel_load(CUfunction *kernel) {
    return own_kernel_load(kernel, text, "memshim_digest");
}

CUresult digest_kernel_launch(CUfunction kernel, const struct digest_job *jobs, size_t count,
                              uint64_t page_bytes, uint64_t key, struct digest *slots,
                              CUstream stream) {
    unsigned pieces = (unsigned)(page_bytes / DIGEST_PIECE_BYTES);
    uint64_t table[DIGEST_SLOTS][2] = {0};
    for (size_t i = 0; i < count; i++) {
        table[i][0] = jobs[i].address;
        table[i][1] = jobs[i].poisons ? 0 : (uint64_t)&slots[(size_t)jobs[i].slot * pieces];
    }
    CUresult result = REAL(cuLaunchKernel)(kernel, pieces, (unsigned)count, 1, BLOCK_THREADS, 1, 1,
                                           0, stream, (void *[]){table, &key}, NULL);
    /* If the addresses were left on the stack, they could turn up in the uninitialised parts of
     * PyTorch's next kernel parameters, and be taken for pointers. */
    explicit_bzero(table, count * sizeof *table);
    return result;
}

struct digest digest_kernel_expected(const struct digest_key *key, const uint32_t *piece) {
    struct digest digest = {0};
    for (size_t sum = 0; sum < COUNT(digest.sums); sum++) {
        const uint32_t *words = key->words + sum * DIGEST_KEY_SHIFT_WORDS;
        for (size_t i = 0; i < DIGEST_PIECE_BYTES / 4; i += 2) {
            digest.sums[sum] += (uint64_t)(piece[i] + words[i]) * (piece[i + 1] + words[i + 1]);
        }
    }
    return digest;
}
