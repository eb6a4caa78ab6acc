#include "memory/store.h"
#include "work/operators.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK_BYTES (64 * KIB)
#define GARBAGE 0xCD

/* An entry of `chunks` is NULL if the chunk is all garbage, ZEROS if it is all zeros, and otherwise
 * a pointer to its bytes. The first two kinds are called uniform. */
static char zeros_mark;
#define ZEROS (&zeros_mark)

static bool is_uniform(const char *chunk) {
    return chunk == NULL || chunk == ZEROS;
}

static void make_uniform(char **chunk, char *kind) {
    if (!is_uniform(*chunk)) {
        free(*chunk);
    }
    *chunk = kind;
}

struct store *store_wrap(void *bytes, uint64_t size_bytes, int location) {
    struct store *store = sim_alloc(sizeof *store);
    *store = (struct store){.size_bytes = size_bytes,
                            .location = location,
                            .references = 1,
                            .flat = bytes,
                            .shared_fd = -1};
    return store;
}

CUresult store_create(struct store **created, uint64_t size_bytes, uint64_t charged_bytes,
                      int location) {
    if (location != HOST) {
        TRY(device_charge(location, charged_bytes));
    }
    struct store *store = store_wrap(NULL, size_bytes, location);
    store->charged_bytes = location != HOST ? charged_bytes : 0;
    store->chunks = sim_alloc((size_bytes / CHUNK_BYTES + 1) * sizeof(char *));
    *created = store;
    return CUDA_SUCCESS;
}

static uint64_t *frame_account(const struct store *store) {
    return store->location == HOST ? &sim.stats.host_frame_bytes : &sim.stats.device_frame_bytes;
}

void store_count_as_frame(struct store *store) {
    struct simgpu_stats *stats = &sim.stats;
    store->is_frame = true;
    *frame_account(store) += store->size_bytes;
    sim.node_used_bytes[store->node] += store->location == HOST ? store->size_bytes : 0;
    stats->peak_host_frame_bytes = MAX(stats->peak_host_frame_bytes, stats->host_frame_bytes);
    stats->peak_device_frame_bytes = MAX(stats->peak_device_frame_bytes, stats->device_frame_bytes);
}

void store_spoil(struct store *store) {
    for (uint64_t i = 0; store->chunks != NULL && i * CHUNK_BYTES < store->size_bytes; i++) {
        make_uniform(&store->chunks[i], NULL);
    }
}

static void free_chunks(struct store *store) {
    store_spoil(store);
    free(store->chunks);
    store->chunks = NULL;
}

void store_release(struct store *store) {
    if (--store->references > 0) {
        return;
    }
    if (store->charged_bytes > 0) {
        device_refund(store->location, store->charged_bytes);
    }
    if (store->is_frame) {
        *frame_account(store) -= store->size_bytes;
        sim.node_used_bytes[store->node] -= store->location == HOST ? store->size_bytes : 0;
    }
    if (store->shared_fd >= 0) {
        munmap(store->flat, store->size_bytes);
        close(store->shared_fd);
    }
    operators_forget_store(store);
    free_chunks(store);
    ranges_clear(&store->stamps);
    free(store);
}

/* A shared file holds the contents, then the properties. */
CUresult store_share(struct store *store) {
    if (store->shared_fd >= 0) {
        return CUDA_SUCCESS;
    }
    int fd = memfd_create("simgpu", MFD_CLOEXEC);
    REQUIRE(fd >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    CUmemAllocationProp properties = store->properties;
    properties.location.id = store->location;
    void *flat = MAP_FAILED;
    if (pwrite(fd, &properties, sizeof properties, (off_t)store->size_bytes) > 0) {
        flat = mmap(NULL, store->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    }
    if (flat == MAP_FAILED) {
        close(fd);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    struct store file = {.size_bytes = store->size_bytes, .flat = flat};
    store_copy(&file, 0, store, 0, store->size_bytes);
    ranges_clear(&file.stamps);
    free_chunks(store);
    store->flat = flat;
    store->shared_fd = fd;
    return CUDA_SUCCESS;
}

CUresult store_import(struct store **imported, int fd) {
    CUmemAllocationProp properties;
    struct stat status;
    REQUIRE(fstat(fd, &status) == 0 && (size_t)status.st_size > sizeof properties,
            CUDA_ERROR_INVALID_HANDLE);
    uint64_t size_bytes = (uint64_t)status.st_size - sizeof properties;
    REQUIRE(pread(fd, &properties, sizeof properties, (off_t)size_bytes) > 0,
            CUDA_ERROR_INVALID_HANDLE);
    void *flat = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(flat != MAP_FAILED, CUDA_ERROR_OPERATING_SYSTEM);
    *imported = store_wrap(flat, size_bytes, properties.location.id);
    (*imported)->properties = properties;
    (*imported)->shared_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return CUDA_SUCCESS;
}

char *store_bytes(struct store *store, uint64_t offset, uint64_t *before, uint64_t *from) {
    if (store->chunks == NULL) {
        *before = offset;
        *from = store->size_bytes - offset;
        return store->flat + offset;
    }
    char **chunk = &store->chunks[offset / CHUNK_BYTES];
    if (is_uniform(*chunk)) {
        int value = *chunk == ZEROS ? 0 : GARBAGE;
        *chunk = memset(sim_resize(NULL, CHUNK_BYTES), value, CHUNK_BYTES);
    }
    *before = offset % CHUNK_BYTES;
    *from = MIN(CHUNK_BYTES - *before, store->size_bytes - offset);
    return *chunk + *before;
}

static char *byte_at(struct store *store, uint64_t offset) {
    uint64_t before = 0;
    uint64_t from = 0;
    return store_bytes(store, offset, &before, &from);
}

static uint64_t rest_of_chunk(uint64_t offset, uint64_t limit_bytes) {
    return MIN(CHUNK_BYTES - offset % CHUNK_BYTES, limit_bytes);
}

int store_uniform_byte(const struct store *store, uint64_t offset, uint64_t size_bytes) {
    if (store->chunks == NULL || rest_of_chunk(offset, size_bytes) < size_bytes) {
        return -1;
    }
    const char *chunk = store->chunks[offset / CHUNK_BYTES];
    return !is_uniform(chunk) ? -1 : chunk == ZEROS ? 0 : GARBAGE;
}

void store_read(const struct store *store, uint64_t offset, char *bytes, uint64_t size_bytes) {
    for (uint64_t end = offset + size_bytes, step = 0; offset < end;
         offset += step, bytes += step) {
        step = rest_of_chunk(offset, end - offset);
        const char *chunk = store->chunks != NULL
                                ? store->chunks[offset / CHUNK_BYTES]
                                : store->flat + offset / CHUNK_BYTES * CHUNK_BYTES;
        if (is_uniform(chunk)) {
            memset(bytes, chunk == ZEROS ? 0 : GARBAGE, step);
        } else {
            memcpy(bytes, chunk + offset % CHUNK_BYTES, step);
        }
    }
}

void store_write(struct store *store, uint64_t offset, const char *bytes, uint64_t size_bytes) {
    for (uint64_t end = offset + size_bytes, step = 0; offset < end;
         offset += step, bytes += step) {
        step = rest_of_chunk(offset, end - offset);
        memcpy(byte_at(store, offset), bytes, step);
    }
}

/* Fills part of one chunk with zeros if `kind` is ZEROS, and with garbage if `kind` is NULL. */
static void set_uniform(struct store *store, uint64_t offset, uint64_t size_bytes, char *kind) {
    char **chunk = store->chunks != NULL ? &store->chunks[offset / CHUNK_BYTES] : NULL;
    if (chunk != NULL && (size_bytes == CHUNK_BYTES || *chunk == kind)) {
        make_uniform(chunk, kind);
    } else {
        memset(byte_at(store, offset), kind == ZEROS ? 0 : GARBAGE, size_bytes);
    }
}

void store_fill(struct store *store, uint64_t offset, uint64_t size_bytes, uint32_t pattern) {
    ranges_set(&store->stamps, offset, offset + size_bytes, 0);
    for (uint64_t end = offset + size_bytes, step = 0; offset < end; offset += step) {
        step = rest_of_chunk(offset, end - offset);
        if (pattern == 0) {
            set_uniform(store, offset, step, ZEROS);
            continue;
        }
        char *bytes = byte_at(store, offset);
        for (uint64_t i = 0; i < MIN(step, sizeof pattern); i++) {
            bytes[i] = (char)(pattern >> (offset + i) % sizeof pattern * 8);
        }
        for (uint64_t done = sizeof pattern; done < step; done *= 2) {
            memcpy(bytes + done, bytes, MIN(done, step - done));
        }
    }
}

static void copy_stamps(struct store *to, uint64_t to_offset, const struct store *from,
                        uint64_t from_offset, uint64_t size_bytes) {
    for (uint64_t done = 0; done < size_bytes;) {
        uint64_t end = from_offset + size_bytes;
        uint64_t tag = ranges_get(&from->stamps, from_offset + done, &end);
        ranges_set(&to->stamps, to_offset + done, to_offset + end - from_offset, tag);
        done = end - from_offset;
    }
}

/* Zeroes the whole chunks of a large range of pinned memory with madvise, so that they take no RAM
 * under SIMGPU_DATA=0. Returns false, having done nothing, if the range does not qualify. */
static bool clear_lazily(struct store *store, uint64_t offset, uint64_t size_bytes) {
    return store->is_anonymous && size_bytes >= MIB && offset == 0 &&
           madvise(store->flat, size_bytes / CHUNK_BYTES * CHUNK_BYTES, MADV_DONTNEED) == 0;
}

void store_copy(struct store *to, uint64_t to_offset, struct store *from, uint64_t from_offset,
                uint64_t size_bytes) {
    copy_stamps(to, to_offset, from, from_offset, size_bytes);
    bool is_cleared =
        !sim.config.keeps_data && from->chunks != NULL && clear_lazily(to, to_offset, size_bytes);
    for (uint64_t done = 0, step = 0; done < size_bytes; done += step) {
        uint64_t source = from_offset + done;
        step = rest_of_chunk(to_offset + done, size_bytes - done);
        if (from->chunks != NULL) {
            char *first = from->chunks[source / CHUNK_BYTES];
            if (first != from->chunks[(source + step - 1) / CHUNK_BYTES]) {
                step = rest_of_chunk(source, step);
            }
            if (is_uniform(first) && is_cleared && done < size_bytes / CHUNK_BYTES * CHUNK_BYTES) {
                continue;
            }
            if (is_uniform(first)) {
                set_uniform(to, to_offset + done, step, first);
                continue;
            }
        }
        memmove(byte_at(to, to_offset + done), byte_at(from, source), step);
    }
}
