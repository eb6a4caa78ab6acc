/* Answers for a pager's digest kernel, where its PTX cannot be run or would not tell the truth.
 *
 * The kernel is known by its name. Its first parameter is the memory and its third the results:
 * each block digests 64 KiB into 32 bytes. Interpreting it is slow, and a kernel that is not
 * executed changes a tensor's version but not its contents. So the PTX runs only on a small page,
 * in a process that keeps contents and has written no tensor. Elsewhere the answer is a hash of the
 * piece's versions and of such contents as are kept, which changes whenever the real one could. */
#include "kernels/launch.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PIECE_BYTES (64 * KIB)

enum { RESULT_BYTES = 32 };

bool digest_is_answered(const char *name, const unsigned grid[3]) {
    uint64_t small_bytes = sim.config.keeps_data ? GRANULE_BYTES : LARGE_BYTES;
    return strcmp(name, "memshim_digest") == 0 &&
           (grid[0] * PIECE_BYTES > small_bytes || versions_newest() != 0);
}

/* Nearly all of a large job's pieces are all zeros or all garbage. */
static uint64_t hash_contents(struct store *store, uint64_t offset, uint64_t size_bytes) {
    static uint64_t of_uniform[UINT8_MAX + 1];
    static char bytes[PIECE_BYTES];
    int value = size_bytes == PIECE_BYTES ? store_uniform_byte(store, offset, size_bytes) : -1;
    if (value >= 0 && of_uniform[value] != 0) {
        return of_uniform[value];
    }
    store_read(store, offset, bytes, size_bytes);
    uint64_t hash = XXH3_64bits(bytes, size_bytes);
    if (value >= 0) {
        of_uniform[value] = hash;
    }
    return hash;
}

/* With SIMGPU_COMPUTE=1 a version's contents are filled in later, so only the version counts. */
static uint64_t hash_piece(struct store *store, uint64_t offset) {
    uint64_t hash = 0;
    for (uint64_t at = offset, end = offset + PIECE_BYTES, stop = end; at < end;
         at = stop, stop = end) {
        uint64_t version = stamp_version(ranges_get(&store->stamps, at, &stop));
        while (stop < end && stamp_version(ranges_get(&store->stamps, stop, NULL)) == version) {
            uint64_t from = stop;
            stop = end;
            ranges_get(&store->stamps, from, &stop);
        }
        bool has_contents = version == 0 || !sim.config.computes;
        const uint64_t parts[] = {stop - offset, version,
                                  has_contents ? hash_contents(store, at, stop - at) : 0};
        hash = XXH3_64bits_withSeed(parts, sizeof parts, hash);
    }
    return hash;
}

/* The results are a two-thousandth of the bytes, and their time on PCIe is not modelled. */
void digest_answer(struct toucher *toucher, const char *arguments, const unsigned grid[3],
                   struct kernel_cost *cost) {
    uint64_t parameters[3];
    memcpy(parameters, arguments, sizeof parameters);
    uint64_t start = parameters[0];
    launch_charge(toucher, start, start + grid[0] * PIECE_BYTES, 1, TO_DEVICE, cost);
    for (uint64_t piece = 0; piece < grid[0] && sim.fault == CUDA_SUCCESS; piece++) {
        const struct mapping *memory = space_find(start + piece * PIECE_BYTES);
        uint64_t result = parameters[2] + piece * RESULT_BYTES;
        const struct mapping *results = space_touch(toucher, result);
        uint64_t answer[RESULT_BYTES / 8] = {
            hash_piece(memory->store, start + piece * PIECE_BYTES - memory->start)};
        if (results != NULL) {
            store_write(results->store, result - results->start, (char *)answer, sizeof answer);
        }
    }
}
