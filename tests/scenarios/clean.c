/* Tests of clean pages. A fetched page may keep its host frame as a "host copy". The page's next
 * eviction then copies only the pieces whose digests have changed (see "Clean pages" in
 * docs/architecture.md). */
#include "core/digest.h"
#include "shim/memshim.h"
#include "tests/scenarios/scenario.h"

#include <stdlib.h>

#define PIECE DIGEST_PIECE_BYTES
#define LRU "MEMSHIM_POLICY=lru "

static CUdeviceptr weights, churn;

static memshim_status offload_weights(void) {
    return memshim_create_checkpoint(0, &(memshim_buffer){(void *)weights, 2 * PAGE}, 1);
}

static uint64_t bytes_to_host(void) {
    memshim_statistics now;
    cr_assert_eq(memshim_get_statistics(&now), MEMSHIM_OK);
    return now.bytes_to_host;
}

/* Evicts the weights, and returns how many bytes were copied to the host. */
static uint64_t evict(void) {
    uint64_t before = bytes_to_host();
    cr_assert_eq(offload_weights(), MEMSHIM_OK);
    return bytes_to_host() - before;
}

/* Fetches the weights with a kernel that may write them. The kernel adds 0, so no byte changes. */
static void fetch(void) {
    OK(gpu_add(VETTED_MIX, weights, 4, 0, NULL));
    OK(cuCtxSynchronize());
}

static void start(const char *variables) {
    gpu_start(variables);
    weights = gpu_filled(2 * PAGE, 7);
    churn = push_everything_out();
    fetch();
}

Test(clean, what_has_not_changed_is_not_written_back) {
    start(SMALL LRU);
    cr_assert_eq(evict(), 0);
    cr_assert(gpu_holds(weights, 2 * PAGE, 7));
}

Test(clean, only_the_pieces_that_have_changed_are) {
    start(SMALL LRU);
    OK(cuMemsetD32_v2(weights + PIECE - 4, 8, 2));
    OK(cuMemsetD32_v2(weights + PAGE - 4, 8, 1));
    cr_assert_eq(evict(), 3 * PIECE);
    cr_assert(gpu_holds(weights, PIECE - 4, 7) && gpu_holds(weights + PIECE - 4, 8, 8) &&
              gpu_holds(weights + PAGE - 4, 4, 8) && gpu_holds(weights + PAGE, PAGE, 7));
}

Test(clean, a_write_through_a_hidden_pointer_is_found_and_unbounded_work_drops_no_copy) {
    start(SMALL LRU);
    struct mix_args *table = NULL;
    OK(cuMemHostAlloc((void **)&table, sizeof *table, CU_MEMHOSTALLOC_DEVICEMAP));
    *table = (struct mix_args){(uint32_t *)(weights + PAGE), NULL, 1, 1, 0, 9};
    OK(gpu_launch(CHASE, &(struct chase_args){table}, NULL));
    cr_assert_eq(evict(), PIECE);
    cr_assert(gpu_holds(weights + PAGE, 4, 9));
}

Test(clean, a_mask_that_calls_a_kernel_read_only_is_accepted_and_not_believed) {
    start(SMALL LRU "MEMSHIM_VETTED=mix:0");
    OK(gpu_add(MIX, weights, 2 * PAGE, 1, NULL));
    cr_assert_eq(evict(), 2 * PAGE);
    cr_assert(gpu_holds(weights, 2 * PAGE, 8));
}

static void swap_words(uint32_t *words, size_t one, size_t other, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t kept = words[one + i];
        words[one + i] = words[other + i];
        words[other + i] = kept;
    }
}

/* Changes a piece by flipping a bit or by swapping two runs of words. A plain sum or XOR of the
 * words would miss every swap. The run lengths follow the digest kernel, in which a thread reads
 * four words in each round and a block reads 1,024. */
static void change_piece(uint32_t *words, unsigned kind, unsigned *seed) {
    static const size_t swapped_words[] = {1, 2, 4, 1024, PIECE / 8};
    if (kind >= COUNT(swapped_words)) {
        words[(size_t)rand_r(seed) % (PIECE / 4)] ^= 1U << rand_r(seed) % 32;
        return;
    }
    size_t count = swapped_words[kind];
    size_t places = PIECE / 4 / count;
    size_t one = (size_t)rand_r(seed) % places;
    size_t other =
        rand_r(seed) % 2 ? one ^ 1 : (one + 1 + (size_t)rand_r(seed) % (places - 1)) % places;
    swap_words(words, one * count, other * count, count);
}

Test(clean, the_digest_notices_single_bits_swapped_words_and_swapped_blocks) {
    enum { WORDS = 2 * PAGE / 4, ROUNDS = 8, EVERY = 4, KINDS = 7 };
    static uint32_t expected[WORDS];
    static uint32_t found[WORDS];
    unsigned seed = 1;
    gpu_start(SMALL LRU);
    for (size_t i = 0; i < WORDS; i++) {
        expected[i] = (uint32_t)hash_mix(1, i);
    }
    weights = gpu_alloc(2 * PAGE);
    OK(cuMemcpyHtoD_v2(weights, expected, sizeof expected));
    evict();
    for (unsigned round = 0, kind = 0; round < ROUNDS; round++) {
        fetch();
        for (size_t piece = round % EVERY; piece < 2 * PAGE / PIECE; piece += EVERY) {
            change_piece(expected + piece * PIECE / 4, kind++ % KINDS, &seed);
        }
        OK(cuMemcpyHtoD_v2(weights, expected, sizeof expected));
        cr_assert_eq(evict(), 2 * PAGE / EVERY, "round %u", round);
        OK(cuMemcpyDtoH_v2(found, weights, sizeof found));
        cr_assert_arr_eq(found, expected, sizeof found);
    }
}

Test(clean, two_pieces_that_change_places_are_both_copied) {
    gpu_start(SMALL LRU);
    weights = gpu_filled(2 * PAGE, 7);
    OK(cuMemsetD32_v2(weights, 8, PIECE / 4));
    evict();
    fetch();
    OK(cuMemsetD32_v2(weights, 7, PIECE / 4));
    OK(cuMemsetD32_v2(weights + 8 * PIECE, 8, PIECE / 4));
    cr_assert_eq(evict(), 2 * PIECE);
}

Test(clean, with_the_option_off_every_eviction_copies) {
    start(SMALL LRU "MEMSHIM_CLEAN_PAGES=off");
    cr_assert_eq(evict(), 2 * PAGE);
}

Test(clean, even_when_verification_digests_every_page) {
    start(SMALL LRU "MEMSHIM_CLEAN_PAGES=off MEMSHIM_VERIFY=on");
    cr_assert_eq(evict(), 2 * PAGE);
}

/* The cache folder is unusable, so no saved result is found and the probe runs. */
Test(clean, so_it_does_if_the_probe_gets_wrong_digests) {
    setenv("TEST_OWN_CACHE", "1", 1);
    setenv("XDG_CACHE_HOME", "/dev/null", 1);
    start(SMALL LRU "SIMGPU_DIGESTS=2");
    cr_assert_eq(evict(), 2 * PAGE);
}

Test(clean, so_it_does_if_the_digest_cannot_be_launched) {
    start(SMALL LRU);
    OK(cuMemsetD32_v2(weights, 8, 1));
    simgpu_fail("cuLaunchKernel", 0, UINT64_MAX, CUDA_ERROR_UNKNOWN);
    cr_assert_eq(evict(), 2 * PAGE);
    cr_assert(gpu_holds(weights, 4, 8));
}

Test(clean, a_page_that_could_not_be_digested_when_it_came_keeps_no_copy) {
    start(SMALL LRU);
    evict();
    simgpu_fail("cuLaunchKernel", 0, 2, CUDA_ERROR_UNKNOWN);
    cr_assert_eq(memshim_prefetch((void *)weights, 2 * PAGE), MEMSHIM_OK);
    cr_assert(gpu_holds(weights, 2 * PAGE, 7));
    cr_assert_eq(evict(), 2 * PAGE);
}

Test(clean, a_page_stays_if_a_piece_cannot_be_copied) {
    start(SMALL LRU);
    OK(cuMemsetD32_v2(weights, 8, 1));
    OK(cuMemsetD32_v2(weights + 8 * PIECE, 9, 1));
    simgpu_fail("cuMemcpyDtoDAsync_v2", 1, 1, CUDA_ERROR_UNKNOWN);
    cr_assert_eq(offload_weights(), MEMSHIM_BUSY);
    evict();
    cr_assert(gpu_holds(weights, 4, 8) && gpu_holds(weights + 8 * PIECE, 4, 9));
}

#define CROWDED "MEMSHIM_VETTED=spin MEMSHIM_DEADLINE_MS=20 SIMGPU_FIGURES=multiprocessors=8 "

/* Changes one word of the weights, and tries to evict them while a kernel fills the card. The
 * eviction's digest cannot run, so the eviction is given up. The kernel then ends. */
static void give_up_an_eviction(void) {
    OK(cuMemsetD32_v2(weights, 8, 1));
    OK(cuCtxSynchronize());
    uint32_t *flag = gpu_flag();
    OK(cuLaunchKernel(gpu_kernel(SPIN), 8, 1, 1, 1, 1, 1, 0, gpu_stream(),
                      (void *[]){&(struct spin_args){flag}}, NULL));
    cr_assert_eq(offload_weights(), MEMSHIM_BUSY);
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    OK(cuCtxSynchronize());
}

Test(clean, a_digest_behind_a_kernel_that_fills_the_card_is_given_up) {
    start(SMALL LRU CROWDED);
    give_up_an_eviction();
    evict();
    cr_assert(gpu_holds(weights, 4, 8) && gpu_holds(weights + 4, 2 * PAGE - 4, 7));
}

/* Under verification, an eviction without a host copy is a digest and then a copy of the page. */
Test(clean, an_eviction_that_was_given_up_copies_nothing_when_its_digest_ends) {
    start(SMALL LRU CROWDED "MEMSHIM_CLEAN_PAGES=off MEMSHIM_VERIFY=on");
    uint64_t before = bytes_to_host();
    give_up_an_eviction();
    evict();
    cr_assert_eq(bytes_to_host() - before, 2 * PAGE);
}

Test(clean, a_page_that_was_all_rewritten_goes_without_a_copy_for_a_while) {
    start(SMALL LRU);
    OK(gpu_add(VETTED_MIX, weights, 2 * PAGE, 1, NULL));
    cr_assert_eq(evict(), 2 * PAGE);
    fetch();
    cr_assert_eq(evict(), 2 * PAGE);
    fetch();
    cr_assert_eq(evict(), 0);
}

/* Every page is evicted and fetched in turn. Without a cap on host copies, all 96 pages would end
 * up with a host frame. */
Test(clean, copies_pin_only_a_part_of_the_overflow_again) {
    enum { BUFFERS = 96, OVERFLOW = 24 };
    static CUdeviceptr buffers[BUFFERS];
    gpu_start(
        "MEMSHIM_DEVICE_LIMIT=144MiB MEMSHIM_HOST_LIMIT=1GiB SIMGPU_DATA=0 SIMGPU_DIGESTS=1 " LRU);
    for (size_t turn = 0; turn < 5 * (size_t)BUFFERS; turn++) {
        CUdeviceptr *buffer = &buffers[turn % BUFFERS];
        *buffer = *buffer ?: gpu_filled(PAGE, 0);
        OK(gpu_add(VETTED_MIX, *buffer, 4, 0, NULL));
    }
    cr_assert_gt(simgpu_stats().peak_host_frame_bytes, (OVERFLOW + 10) * PAGE);
    cr_assert_lt(simgpu_stats().peak_host_frame_bytes, 2 * (OVERFLOW * PAGE));
}

Test(clean, a_locked_page_keeps_no_copy) {
    start(SMALL LRU);
    cr_assert_eq(memshim_pin((void *)weights, PAGE), MEMSHIM_OK);
    cr_assert_eq(memshim_unpin((void *)weights, PAGE), MEMSHIM_OK);
    cr_assert_eq(evict(), PAGE);
}

Test(clean, copies_yield_to_what_needs_the_host) {
    start("MEMSHIM_DEVICE_LIMIT=8MiB MEMSHIM_HOST_LIMIT=12MiB " LRU);
    CUdeviceptr rest = gpu_filled(4 * PAGE, 9);
    cr_assert(gpu_holds(weights, 2 * PAGE, 7) && gpu_holds(rest, 4 * PAGE, 9) &&
              gpu_holds(churn, LIMIT, 0));
}

Test(clean, a_page_on_the_host_is_mapped_only_for_work_that_may_touch_it) {
    start(SMALL LRU);
    evict();
    uint64_t before = simgpu_stats().unmaps;
    fetch();
    cr_assert_eq(simgpu_stats().unmaps, before);
}
