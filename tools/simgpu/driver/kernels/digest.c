#include "kernels/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PIECE_BYTES (64 * KIB)

enum { RESULT_BYTES = 32, REMEMBERED_PIECES = 4096 };

bool digest_is_kernel(const char *name) {
    return strcmp(name, "memshim_digest") == 0;
}

static bool is_interpreted(uint64_t page_bytes) {
    bool runs_on_pages = sim.config.digests == DIGESTS_RUN && sim.config.keeps_data;
    return sim.config.digests != DIGESTS_ALL_ANSWERED && versions_newest() == 0 &&
           page_bytes <= (runs_on_pages ? GRANULE_BYTES : LARGE_BYTES);
}

/* Caches the hashes of all-zero and all-garbage pieces, which are nearly all of a large job's
 * pieces. */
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

/* Hashes the piece's versions and contents. With SIMGPU_COMPUTE=1, the contents of a write are
 * filled in later under the same version, so only the version of such bytes is hashed. */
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

/* memshim uses one digest key for the whole process, so equal bytes always have equal digests and
 * interpreted results can be cached. The cache saves much time, because tests fill whole buffers
 * with one value. */
static void digest_piece(const struct ptx_kernel *kernel, const struct ptx_launch *launch,
                         uint64_t block, uint64_t address, uint64_t result) {
    static struct remembered {
        uint64_t hash;
        char digest[RESULT_BYTES];
    } remembered[REMEMBERED_PIECES];
    const struct mapping *memory = space_find(address);
    const struct mapping *results = space_touch(launch->toucher, result);
    if (results == NULL) {
        return;
    }
    uint64_t answer[RESULT_BYTES / 8] = {hash_piece(memory->store, address - memory->start)};
    struct remembered *known = &remembered[answer[0] % REMEMBERED_PIECES];
    bool interprets = is_interpreted(launch->shape.grid[0] * PIECE_BYTES);
    if (interprets && known->hash != answer[0]) {
        ptx_run_block(kernel, launch, block);
        store_read(results->store, result - results->start, known->digest, RESULT_BYTES);
        known->hash = answer[0];
    }
    store_write(results->store, result - results->start,
                interprets ? known->digest : (char *)answer, RESULT_BYTES);
}

static void fill_piece(const struct ptx_kernel *kernel, const struct ptx_launch *launch,
                       uint64_t block, uint64_t address) {
    const struct mapping *memory = space_find(address);
    if (is_interpreted(launch->shape.grid[0] * PIECE_BYTES)) {
        ptx_run_block(kernel, launch, block);
    } else {
        store_fill(memory->store, address - memory->start, PIECE_BYTES,
                   sim.config.keeps_data ? UINT32_MAX : 0);
    }
}

/* Only the reads or writes of the pages cost time. On a real GPU the key stays in the cache, and
 * the results are only 1/2048 of the bytes. */
void digest_run(const struct ptx_kernel *kernel, struct ptx_launch launch) {
    struct kernel_cost *cost = launch.cost;
    struct kernel_cost uncharged = {0};
    uint64_t pieces = launch.shape.grid[0];
    launch.cost = &uncharged;
    for (size_t row = 0; row < launch.shape.grid[1]; row++) {
        struct {
            uint64_t page, results;
        } job;
        memcpy(&job, launch.arguments + row * sizeof job, sizeof job);
        launch_charge(launch.toucher, job.page, job.page + pieces * PIECE_BYTES, 1,
                      job.results != 0 ? TO_DEVICE : TO_HOST, cost);
        for (uint64_t piece = 0; piece < pieces && sim.fault == CUDA_SUCCESS; piece++) {
            uint64_t address = job.page + piece * PIECE_BYTES;
            if (job.results != 0) {
                digest_piece(kernel, &launch, row * pieces + piece, address,
                             job.results + piece * RESULT_BYTES);
            } else {
                fill_piece(kernel, &launch, row * pieces + piece, address);
            }
        }
    }
}
