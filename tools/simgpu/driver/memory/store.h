/* Simulated physical memory and its contents. A "store" is one physical allocation, on a device or
 * on the host. memory/space.h maps stores at addresses.
 *
 * Contents are kept in chunks of 64 KiB. A chunk that holds only zeros, or only the garbage pattern
 * of fresh memory, takes no real memory until other data is written to it or store_bytes is asked
 * for a pointer into it. A large simulated card therefore costs only about as much RAM as the
 * program really writes. Memory that the CPU or another process can see is "flat" instead: one
 * contiguous block. */
#ifndef SIMGPU_STORE_H
#define SIMGPU_STORE_H

#include "memory/ranges.h"

/* With SIMGPU_DATA=0, an upload, memset or NCCL message larger than this writes zeros in place of
 * its data, to save RAM. */
#define LARGE_BYTES MIB

struct store {
    uint64_t size_bytes;
    /* Counted against the card, and refunded with the last reference. */
    uint64_t charged_bytes;
    int location; /* a device, or HOST */
    unsigned references;
    bool is_anonymous; /* `flat` is private anonymous memory, which madvise can clear */
    bool is_frame;     /* made by cuMemCreate */
    int node;          /* the NUMA node of a host frame */
    CUmemAllocationProp properties;
    char **chunks; /* NULL if the store is flat */
    char *flat;    /* the contents, if the store is flat */
    int shared_fd; /* -1 unless `flat` maps a file */
    /* By offset, the stamp that each range holds (see memory/versions.h). */
    struct ranges stamps;
};

/* Creates a store full of garbage, with one reference. If `location` is a device, charges
 * `charged_bytes` to its card, and returns CUDA_ERROR_OUT_OF_MEMORY if they do not fit. */
CUresult store_create(struct store **created, uint64_t size_bytes, uint64_t charged_bytes,
                      int location);
/* Returns a flat store over `bytes`, with one reference. The caller still owns the bytes. */
struct store *store_wrap(void *bytes, uint64_t size_bytes, int location);
/* Counts the store in the frame statistics, and a host frame against its NUMA node. */
void store_count_as_frame(struct store *store);
/* Drops a reference, and frees the store if it was the last. */
void store_release(struct store *store);

/* Moves the contents to a memfd, `shared_fd`, which another process can map. */
CUresult store_share(struct store *store);
/* Creates a store from a file that store_share made. The caller still owns `fd`. */
CUresult store_import(struct store **imported, int fd);

/* Returns a pointer to the byte at `offset`. The contiguous block around it has `*before` bytes
 * before the pointer, and `*from` bytes from the pointer on. */
char *store_bytes(struct store *store, uint64_t offset, uint64_t *before, uint64_t *from);
/* If the range lies in one chunk that is known to be all zeros or all garbage, returns the value of
 * its bytes. Otherwise returns -1. */
int store_uniform_byte(const struct store *store, uint64_t offset, uint64_t size_bytes);
/* store_read and store_write access only the contents, and leave the stamps unchanged. */
void store_read(const struct store *store, uint64_t offset, char *bytes, uint64_t size_bytes);
void store_write(struct store *store, uint64_t offset, const char *bytes, uint64_t size_bytes);
/* Fills the range with a repeated 32-bit pattern, and erases the range's stamps. */
void store_fill(struct store *store, uint64_t offset, uint64_t size_bytes, uint32_t pattern);
/* Resets the contents to garbage. Does nothing to a flat store. */
void store_spoil(struct store *store);
/* Copies contents and stamps. */
void store_copy(struct store *to, uint64_t to_offset, struct store *from, uint64_t from_offset,
                uint64_t size_bytes);

#endif
