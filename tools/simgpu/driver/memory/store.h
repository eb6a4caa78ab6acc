/* Physical memory and its contents.
 *
 * Contents are kept in chunks that exist only once they hold something other than
 * garbage or zeros, so a card costs the host only what the program really wrote. */
#ifndef SIMGPU_STORE_H
#define SIMGPU_STORE_H

#include "memory/ranges.h"

/* With SIMGPU_DATA=0, a write of more than this keeps no contents. */
#define LARGE_BYTES MIB

struct store {
    uint64_t size_bytes;
    uint64_t charged_bytes;
    int location; /* a device, or HOST */
    unsigned references;
    bool is_anonymous; /* flat, in a private mapping of its own */
    bool is_frame;     /* made by cuMemCreate */
    int node;          /* that a host frame came from */
    CUmemAllocationProp properties;
    char **chunks;
    char *flat;           /* in place of chunks, for memory that the CPU or another process sees */
    int shared_fd;        /* -1 unless `flat` maps a file */
    struct ranges stamps; /* the version that each range holds (memory/versions.h) */
};

/* Charges `charged_bytes` to the location's card. */
CUresult store_create(struct store **created, uint64_t size_bytes, uint64_t charged_bytes,
                      int location);
/* Describes memory that the caller keeps. */
struct store *store_wrap(void *bytes, uint64_t size_bytes, int location);
void store_count_as_frame(struct store *store);
void store_release(struct store *store);

/* Moves the contents to a file that another process can map. */
CUresult store_share(struct store *store);
CUresult store_import(struct store **imported, int fd);

/* The byte at `offset`, and how many contiguous ones lie before and from it. */
char *store_bytes(struct store *store, uint64_t offset, uint64_t *before, uint64_t *from);
/* The value of every byte of the range, if that is known without looking at them; else -1. */
int store_uniform_byte(const struct store *store, uint64_t offset, uint64_t size_bytes);
/* These two leave the stamps alone. */
void store_read(const struct store *store, uint64_t offset, char *bytes, uint64_t size_bytes);
void store_write(struct store *store, uint64_t offset, const char *bytes, uint64_t size_bytes);
void store_fill(struct store *store, uint64_t offset, uint64_t size_bytes, uint32_t pattern);
/* Turns the contents back into garbage. */
void store_spoil(struct store *store);
/* Copies contents and stamps. */
void store_copy(struct store *to, uint64_t to_offset, struct store *from, uint64_t from_offset,
                uint64_t size_bytes);

#endif
